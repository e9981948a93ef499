"""What a program costs while it waits for `ovnitrace resume`."""

import re
import socket
from collections.abc import Iterator
from pathlib import Path

from machine import Command, Failure, Sample, finish, started
from rounds import OURS, UNTRACED, Figure, Trial, added
from session import Session
from slowdown import at_once
from tracers import Ours, Tracer, installed
from whole_programs import connect_when_up, reserved_port


def verify_paused(folder: Path) -> None:
    if not (folder / "trace/window").exists() or any(folder.glob("trace/loom.*/proc.*")):
        raise Failure("the program was not paused")


def one_call(session: Session, tracer: Tracer) -> Iterator[Figure]:
    calls = session.size(10_000_000)
    command = session.workload("stub", 1, calls)

    def run() -> Sample:
        with session.machine.folder() as folder:
            sample = session.record(tracer, command, folder)
            verify_paused(folder)
            return sample

    trials = {UNTRACED: session.trial(session.untraced, command, calls), OURS: Trial(run)}
    yield session.interleave(trials, 30).figure("a call", "ns", added(OURS, "step_cpu"), 2)


def cpu_time_ns(control: socket.socket) -> int:
    control.sendall(b"info server\r\n")
    pid = re.search(rb"process_id:(\d+)", control.recv(1 << 16))
    if not pid:
        raise Failure("redis did not tell its pid")
    threads = Path(f"/proc/{int(pid[1])}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def serve(session: Session, paused: Tracer, tracer: Tracer, port: int) -> Sample:
    """The server's own CPU time under the load, without its start."""
    server = installed("redis-server")
    options: Command = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    load: Command = [installed("redis-benchmark"), "-h", "127.0.0.1", "-p", port, "-q", "-t", "set"]
    load = [*load, "-c", 1, "-n", session.size(50_000)]
    with session.machine.folder() as folder, session.machine.folder() as client_folder:
        wrapped = (paused if tracer.name == OURS else tracer).wrap([server, *options], folder)
        with started(session.machine.timed(wrapped, folder), folder, folder / "stdout") as process:
            with connect_when_up(port, lambda: process.poll() is None) as control:
                before_ns = cpu_time_ns(control)
                session.machine.measure(load, client_folder)
                used_ns = cpu_time_ns(control) - before_ns
                control.sendall(b"shutdown nosave\r\n")
                finish(process, [server], folder)
        if tracer.name == OURS:
            verify_paused(folder)
    return {"cpu": used_ns}


def paused(session: Session) -> Iterator[Figure]:
    """A paused call, and a paused redis under 50,000 sets, with the samples that `run` takes"""
    tracer = Ours(session.machine, ["OVNITRACE_PAUSED=on", "OVNITRACE_SAMPLES=on"])

    def run(contender: Tracer) -> Sample:
        with reserved_port() as port:
            return serve(session, tracer, contender, port)

    yield from one_call(session, tracer)
    yield from at_once(session, run, 0.5, on_one_core=True)
