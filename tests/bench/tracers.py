"""How to run a command under each tracer, and how to count the calls in its trace."""

import json
import os
import re
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from machine import Command, Failure, Machine, Word, output_of, started
from rounds import OURS, UNTRACED, NotInstalled

MARK_PAIR_BYTES, VALUES_BYTES = 48, 28
PROMISES, OUTSIDE = "floor with our promises", "floor drained from outside"


def installed(tool: str) -> str:
    path = shutil.which(tool)
    if not path:
        raise NotInstalled(tool)
    return path


def count_matches(pattern: str, text: str) -> int:
    return sum(1 for _ in re.finditer(pattern, text, re.MULTILINE))


@dataclass
class Tracer:
    """No tracer at all. The others leave their trace in folder/trace."""

    machine: Machine
    name = UNTRACED
    is_peer = False

    def wrap(self, command: Command, folder: Path) -> Command:
        return command

    @contextmanager
    def recording(self, folder: Path) -> Iterator[None]:
        yield

    def count(self, folder: Path, call: str) -> int | None:
        """Asks the tracer's own reader, if it has one."""
        return None

    def verify(self, folder: Path, call: str, least: int) -> None:
        found = self.count(folder, call)
        if found is not None and found < least:
            raise Failure(f"{self.name} recorded {found} of {least} calls of {call}")


@dataclass
class Ours(Tracer):
    settings: Command = ()
    name = OURS

    def wrap(self, command: Command, folder: Path) -> Command:
        preload = f"LD_PRELOAD={self.machine.build}/libovnitrace.so"
        return [preload, f"OVNI_TRACEDIR={folder}/trace", *self.settings, *command]

    def count(self, folder: Path, call: str) -> int:
        top = json.loads(output_of([self.machine.ovnitrace, "top", "--json", folder / "trace"]))
        return sum(row["count"] for row in top["calls"] if re.fullmatch(call, row["name"]))


class Launcher(Ours):
    """The library as users start it: with a second process, and the work after the command."""

    name = "ovnitrace run"

    def wrap(self, command: Command, folder: Path) -> Command:
        return [self.machine.ovnitrace, "run", "-o", folder / "trace", "--", *command]


@dataclass
class NamesLauncher(Launcher):
    """With or without keeping the program's names."""

    keeps_names: bool = True

    def __post_init__(self) -> None:
        self.name = "keeping names" if self.keeps_names else "not keeping names"

    def wrap(self, command: Command, folder: Path) -> Command:
        setting = f"OVNITRACE_KEEP_NAMES={'on' if self.keeps_names else 'off'}"
        return [setting, *super().wrap(command, folder)]

    def verify(self, folder: Path, call: str, least: int) -> None:
        super().verify(folder, call, least)
        if any(folder.glob("trace/names.*.elf")) != self.keeps_names:
            raise Failure(f"{self.name} did the opposite")


class Peer(Tracer):
    is_peer = True

    def built(self, program: str) -> Path:
        """A program that is built only where the peer's header is found."""
        if not self.machine.program(program).exists():
            raise NotInstalled(self.name)
        return self.machine.program(program)


class Floor(Peer):
    name = "floor"
    library = "libfloor"
    call_bytes = MARK_PAIR_BYTES

    def wrap(self, command: Command, folder: Path) -> Command:
        return [f"LD_PRELOAD={self.machine.program(self.library)}", *command]

    def count(self, folder: Path, call: str) -> int:
        return sum(file.stat().st_size for file in folder.rglob("*.obs")) // self.call_bytes


class ServingFloor(Floor):
    name = PROMISES
    library = "libfloor_serving"
    call_bytes = MARK_PAIR_BYTES + VALUES_BYTES


class HandingFloor(ServingFloor):
    name = OUTSIDE
    library = "libfloor_handing"


@dataclass
class Files(Tracer):
    """The floor of a process and of a thread. It records no call, so streams are counted."""

    serves: bool

    def __post_init__(self) -> None:
        self.name = PROMISES if self.serves else "floor"

    def wrap(self, command: Command, folder: Path) -> Command:
        settings = ["FLOOR_SERVES=1"] if self.serves else []
        return [f"LD_PRELOAD={self.machine.program('libfiles')}", *settings, *command]

    def count(self, folder: Path, call: str) -> int:
        return len(list(folder.rglob("stream.json")))


class Libovni(Peer):
    name = "libovni"

    def wrap(self, command: Command, folder: Path) -> Command:
        return [f"OVNI_TRACEDIR={folder}/trace", self.built("workload_ovni"), *command[1:]]

    def count(self, folder: Path, call: str) -> int:
        return sum(file.read_bytes().count(b"\x0bOM]") for file in folder.rglob("stream.obs"))


class Uftrace(Peer):
    name = "uftrace"

    def wrap(self, command: Command, folder: Path) -> Command:
        return [installed("uftrace"), "record", "--force", "-d", folder / "trace", *command]

    def count(self, folder: Path, call: str) -> int:
        report = output_of(["uftrace", "report", "--no-pager", "-d", folder / "trace"])
        return sum(map(int, re.findall(rf"(\d+) +(?:{call})(?:64)?$", report, re.MULTILINE)))


@dataclass
class Eztrace(Peer):
    module: str = "posixio"
    name = "EZTrace"

    def wrap(self, command: Command, folder: Path) -> Command:
        return [installed("eztrace"), "-t", self.module, "-o", folder / "trace", *command]

    def count(self, folder: Path, call: str) -> int:
        text = output_of([installed("otf2-print"), *folder.glob("trace/*/*.otf2")])
        return count_matches(rf'^ENTER .*Region: "(?i:{call})_?"', text)


class Strace(Peer):
    name = "strace"

    def wrap(self, command: Command, folder: Path) -> Command:
        return [installed(self.name), "-f", "-o", folder / "trace", *command]

    def count(self, folder: Path, call: str) -> int:
        text = (folder / "trace").read_text(errors="replace")
        return count_matches(rf"^\d+ +(?:{call})(?:64)?\(", text)


class Ltrace(Strace):
    name = "ltrace"


@dataclass
class Lttng(Peer):
    """Starts a session daemon of its own at first use, which `cleanup` ends."""

    cleanup: ExitStack
    daemon_is_ready: bool = False
    name = "LTTng-UST"

    def start_daemon(self) -> None:
        home = self.cleanup.enter_context(self.machine.folder())
        os.environ["LTTNG_HOME"] = str(home)
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "daemon_is_ready", True))
        command = [installed("lttng-sessiond"), "--no-kernel", "--sig-parent"]
        daemon = self.cleanup.enter_context(started(command, home, home / "stdout"))
        while not self.daemon_is_ready:
            if daemon.poll() is not None:
                raise Failure("lttng-sessiond did not start; is another one running?")
            time.sleep(0.05)

    def control(self, *words: Word) -> None:
        # With no tracing group, the client passes over a system-wide daemon.
        output_of([installed("lttng"), "--no-sessiond", "--group=ovnitrace-bench", *words])

    def wrap(self, command: Command, folder: Path) -> Command:
        wrapper = self.built("libtracepoints")
        return [f"LD_PRELOAD={wrapper}", "LTTNG_UST_ALLOW_BLOCKING=1", *command]

    @contextmanager
    def recording(self, folder: Path) -> Iterator[None]:
        if not self.daemon_is_ready:
            self.start_daemon()
        self.control("create", "bench", "--output", folder / "trace")
        try:
            lossless = ["--subbuf-size=1M", "--num-subbuf=8", "--blocking-timeout=inf"]
            self.control("enable-channel", "--userspace", *lossless, "calls")
            self.control("enable-event", "--userspace", "--channel=calls", "bench:*")
            self.control("add-context", "--userspace", "--type=vtid")
            self.control("start")
            yield
        finally:
            self.control("destroy", "bench")

    def count(self, folder: Path, call: str) -> int:
        counter = ["-c", "sink.utils.counter", "-p", "step=+0"]
        text = output_of([installed("babeltrace2"), folder / "trace", *counter])
        return sum(map(int, re.findall(r"(\d+) Event message", text))) // 2
