"""How much longer real programs take when traced."""

import hashlib
import os
import random
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from machine import Command, Failure, Sample, finish, started
from rounds import OURS, UNTRACED, Figure, Trial, added, of, ratio, scaled
from session import Session
from slowdown import Run, at_once, in_turn
from tracers import Eztrace, Files, Floor, HandingFloor, Launcher, ServingFloor, Tracer, installed


def batch_job(session: Session, command: Command, call: str, least: int) -> Run:
    """A command whose output must be the same under every tracer."""
    digests: dict[str, str] = {}

    def run(tracer: Tracer) -> Sample:
        with session.machine.folder() as folder:
            sample = session.record(tracer, command, folder)
            tracer.verify(folder, call, least)
            digests[tracer.name] = hashlib.sha256((folder / "stdout").read_bytes()).hexdigest()
            if UNTRACED in digests and digests[tracer.name] != digests[UNTRACED]:
                raise Failure(f"{tracer.name} changed the output of {command[0]}")
            return sample

    run(session.untraced)
    return run


def write_words(folder: Path, count: int) -> Path:
    dice = random.Random(0)
    words = [dice.randbytes(dice.randint(1, 4)).hex() for _ in range(20_000)]
    text = folder / "words"
    text.write_text(" ".join(dice.choices(words, k=count)))
    return text


def pigz(session: Session) -> Iterator[Figure]:
    """pigz compresses 24 MB of text on every core"""
    with session.machine.folder() as folder:
        text = write_words(folder, session.size(4_000_000))
        blocks = text.stat().st_size >> 17
        run = batch_job(session, [installed("pigz"), "-c", text], "read", max(1, blocks))
        yield from at_once(session, run, 2)
        yield from in_turn(session, run, 2, session.uftrace, session.strace)


def sqlite3_command(rows: int) -> Command:
    script = f"""
        pragma synchronous = off;
        create table orders(id integer primary key, customer text, amount integer);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
        insert into orders select i, printf('customer %d', i * 7919 % 5003), i % 997 from n;
        create index by_customer on orders(customer);
        select customer, sum(amount) from orders group by 1 order by 2 desc, 1 limit 5;"""
    return [installed("sqlite3"), "-batch", "-init", os.devnull, "orders.db", script]


def sqlite3(session: Session) -> Iterator[Figure]:
    """sqlite3 fills, indexes and queries a table of 150,000 rows in a file"""
    rows = session.size(150_000)
    run = batch_job(session, sqlite3_command(rows), "p?write", max(1, rows // 200))
    floors = [kind(session.machine) for kind in (Floor, ServingFloor, HandingFloor)]
    yield from at_once(session, run, 3, Launcher(session.machine), *floors, on_one_core=True)
    # uftrace sees only the calls of the main program, and these are a library's.
    yield from in_turn(session, run, 3, session.strace)


@contextmanager
def make_job(session: Session) -> Iterator[Run]:
    count = session.size(30)
    with session.machine.folder() as sources:
        for number in range(count):
            (sources / f"{number}.c").write_text(
                "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
                f'int f{number}(char *s) {{ return printf("%zu", strlen(s) + atoi(s)); }}\n'
            )
        objects = " ".join(f"{number}.o" for number in range(count))
        (sources / "Makefile").write_text(f"VPATH = {sources}\nall: {objects}\n\t@cat $^\n")
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        compiler = [f"CC={installed('cc')}", "CFLAGS=-O2"]
        command: Command = [installed("make"), "-s", jobs, "-f", sources / "Makefile", *compiler]
        yield batch_job(session, command, "exec.*|posix_spawnp?", count)


def make(session: Session) -> Iterator[Figure]:
    """make -j compiles 30 small files"""
    with make_job(session) as run:
        floors = [Files(session.machine, serves) for serves in (False, True)]
        yield from at_once(session, run, 5, Launcher(session.machine), *floors)
        yield from in_turn(session, run, 5, session.uftrace, session.strace)


@contextmanager
def reserved_port() -> Iterator[int]:
    """A server may still listen on it, but no other server or client is given it meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield int(holder.getsockname()[1])


def connect_when_up(port: int, is_alive: Callable[[], bool]) -> socket.socket:
    deadline = time.monotonic() + 30
    while is_alive() and time.monotonic() < deadline:
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=30)
        except ConnectionRefusedError:
            time.sleep(0.01)
    raise Failure("the server did not start")


def memcached(session: Session) -> Iterator[Figure]:
    """memcached serves 20,000 sets to four untraced clients"""
    server, client = installed("memcached"), installed("memcslap")
    clients, sets_each = 4, session.size(5_000)

    def apply_load(port: int) -> Sample:
        load = [f"--servers=127.0.0.1:{port}", f"--concurrency={clients}", "--test=set"]
        with session.machine.folder() as folder:
            return session.machine.measure([client, *load, f"--execute-number={sets_each}"], folder)

    def run(tracer: Tracer) -> Sample:
        with reserved_port() as port:
            return serve(tracer, port)

    def serve(tracer: Tracer, port: int) -> Sample:
        # As root it insists on a user to become.
        user = ["-u", "root"] if os.geteuid() == 0 else []
        options: Command = ["-l", "127.0.0.1", "-p", port, "-U", 0, "--enable-shutdown", *user]
        with session.machine.folder() as folder:
            command = session.machine.timed(tracer.wrap([server, *options], folder), folder)
            with started(command, folder, folder / "stdout") as process:
                with connect_when_up(port, lambda: process.poll() is None) as control:
                    sample = apply_load(port)
                    control.sendall(b"shutdown graceful\r\n")
                    finish(process, [server], folder)
            tracer.verify(folder, "sendmsg", clients * sets_each)
            return sample

    yield from in_turn(session, run, 10, session.uftrace, session.strace)


def mpi(session: Session) -> Iterator[Figure]:
    """Added latency of a one-byte message between two ranks of MPICH"""
    launcher = installed("mpirun.mpich")
    program = installed(str(session.machine.program("pingpong")))
    exchanges = session.size(50_000)
    # Shared memory and loopback only; hwloc would look for X displays.
    start: Command = ["env", "HWLOC_COMPONENTS=-gl,-opencl", "UCX_TLS=self,sm", launcher]
    start = [*start, "-launcher", "fork", "-localhost", "127.0.0.1", "-n", 2]

    def run(tracer: Tracer) -> Sample:
        with session.machine.folder() as folder:
            rank = tracer.wrap([program, exchanges], folder)
            command: Command = [*start, "env", *rank]
            sample = session.machine.measure(command, folder)
            tracer.verify(folder, "MPI_Send", 2 * exchanges)
            return sample

    eztrace = Eztrace(session.machine, "mpich")
    trials = {t.name: Trial(partial(run, t)) for t in (session.untraced, session.ours)}
    trials[eztrace.name] = Trial(partial(run, eztrace), is_peer=True)
    rounds = session.interleave(trials, 20)
    yield rounds.figure("the message itself", "ns", of(UNTRACED, "step_wall"))
    for name in OURS, eztrace.name:
        yield rounds.figure(name, "ns", added(name, "step_wall"))
    against = ratio(added(OURS, "step_wall"), added(eztrace.name, "step_wall"))
    yield rounds.figure("ovnitrace / EZTrace", "x", against, 0.35)


def harness(session: Session) -> Iterator[Figure]:
    """Added wall time of a shell test that traces `true` and asserts on the trace"""
    helpers = Path(__file__).resolve().parents[2] / "scripts/ovnitrace.bash"
    path = f"PATH={session.machine.build}:{os.environ['PATH']}"

    def script(text: str) -> Trial:
        def run() -> Sample:
            with session.machine.folder() as folder:
                command: Command = [path, f"TMPDIR={folder}", "bash", "-ec", text, helpers]
                return session.machine.measure(command, folder)

        return Trial(run)

    assertions = "--threads =1 --no-network"
    trials = {
        UNTRACED: script("/bin/true; :"),
        "run, then expect": script(f"ovnitrace run -- /bin/true; ovnitrace expect {assertions}; :"),
        "the same with the helpers": script(
            f'. "$0"; ovnitrace_run /bin/true; ovnitrace_expect {assertions}; ovnitrace_teardown'
        ),
    }
    rounds = session.interleave(trials, 100)
    for name in list(trials)[1:]:
        yield rounds.figure(name, "ms", scaled(added(name, "wall"), 1e-6), 10)
