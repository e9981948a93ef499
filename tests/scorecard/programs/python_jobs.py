"""python_jobs.py SCENE"""

import asyncio
import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def in_threads(*jobs):
    threads = [threading.Thread(target=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def update_cache(lock):
    for _ in range(12):
        with lock:
            time.sleep(0.01)


def hot_lock(lock=threading.Lock()):
    in_threads(*[lambda: update_cache(lock)] * 4)


def hot_rlock():
    hot_lock(threading.RLock())


def hot_condition():
    hot_lock(threading.Condition())


def update_now_and_then(lock):
    for _ in range(12):
        with lock:
            time.sleep(0.01)
        time.sleep(0.002)


def hot_semaphore():
    lock = threading.Semaphore()
    in_threads(*[lambda: update_now_and_then(lock)] * 4)


def hogged_semaphore():
    hot_lock(threading.Semaphore())


def semaphore_throttle():
    slots = threading.Semaphore(3)
    in_threads(*[lambda: update_now_and_then(slots)] * 9)


def semaphore_queue():
    items = threading.Semaphore(0)

    def produce():
        for _ in range(60):
            time.sleep(0.005)
            items.release()

    def consume():
        for _ in range(20):
            items.acquire()

    in_threads(produce, consume, consume, consume)


def computing_threads():
    in_threads(*[lambda: compute(0.2)] * 3)


def take_both(first, second, both_hold):
    with first:
        both_hold.wait()
        with second:
            pass


def inverted_order():
    a, b, both_hold = threading.Lock(), threading.Lock(), threading.Barrier(2)
    in_threads(lambda: take_both(a, b, both_hold), lambda: take_both(b, a, both_hold))


def queue_workers():
    jobs = queue.Queue(2)

    def produce():
        for job in [0.005] * 100 + [None] * 3:
            jobs.put(job)

    def consume():
        for seconds in iter(jobs.get, None):
            time.sleep(seconds)

    in_threads(produce, consume, consume, consume)


def sleeping_pool():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(time.sleep, [0.01] * 300))


def process_pool():
    with multiprocessing.Pool(3) as pool:
        for _ in range(4):
            pool.map(compute, [0.01] * 6)
            time.sleep(0.1)
        time.sleep(0.5)


def uneven_chunks():
    with multiprocessing.Pool(4) as pool:
        pool.map(compute, [0.6, 0.05, 0.05, 0.05], 1)


def one_chunk():
    with multiprocessing.Pool(4) as pool:
        pool.map(compute, [0.05] * 12, 100)


def awaited_tasks():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(time.sleep, [0.02] * 4))
        for _ in range(20):
            pool.submit(time.sleep, 0.05).result()


def slow_polling():
    for _ in range(4):
        child = subprocess.Popen(["sleep", "0.01"])
        while child.poll() is None:
            time.sleep(0.4)


def children_and_work():
    for _ in range(3):
        for _ in range(12):
            subprocess.run(["echo", "hello"], capture_output=True, check=True)
        compute(0.12)


def blocking_lookup(seconds=0.3):
    time.sleep(seconds)


async def serve(blocking_request):
    async def answer(reader, writer):
        while line := await reader.readline():
            if int(line) == blocking_request:
                blocking_lookup()
            writer.write(line)
        writer.close()

    async with await asyncio.start_unix_server(answer, "socket"):
        reader, writer = await asyncio.open_unix_connection("socket")
        for number in range(100):
            writer.write(b"%d\n" % number)
            await reader.readline()
            await asyncio.sleep(0.002)
        writer.write_eof()
        await reader.read()


def blocking_handler():
    asyncio.run(serve(50))


def blocking_tasks():
    async def task():
        blocking_lookup(0.1)

    async def gather():
        await asyncio.gather(task(), task(), task())

    asyncio.run(gather())


def echo_server():
    asyncio.run(serve(None))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
