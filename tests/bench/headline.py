"""The figures that docs/performance.md shows, and the trials that they can do without."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rounds import Figure
from tracers import OUTSIDE, PROMISES


@dataclass
class Selection:
    # From a figure's name in its section to the name that it has alone.
    titles: dict[str, str]
    without: tuple[str, ...] = ()

    def pick(self, figures: Iterator[Figure]) -> Iterator[Figure]:
        """Stops at the last wanted figure, so that the rest of the section does not run."""
        left = dict(self.titles)
        for figure in figures:
            if figure.name in left:
                yield replace(figure, name=left.pop(figure.name))
            if not left:
                return
        for title in left.values():
            yield Figure(title, "", "failed", note="the section has no such figure")


AT_ONCE = "ovnitrace, more CPU time at once"
RUN_AT_ONCE = "ovnitrace run, more CPU time at once"
PROMISES_AT_ONCE = f"{PROMISES}, more CPU time at once"

HEADLINE = {
    "call": Selection(
        {
            "ovnitrace": "A call, with its values",
            "ovnitrace run": "A call under `run`",
            "ovnitrace run, in all processes": "A call, with the CPU time of `run`",
            PROMISES: "A call's floor with our promises",
            OUTSIDE: "That floor, drained from outside",
            f"{OUTSIDE}, in all processes": "That floor, with the drainer's CPU time",
            "ovnitrace / floor": "A call / its floor",
            "ovnitrace / libovni": "A call / libovni",
            "ovnitrace / uftrace": "A call / uftrace",
            "ovnitrace / LTTng-UST": "A call / LTTng-UST",
            "ovnitrace, two threads / one": "A call, two threads / one",
            "ovnitrace, trace per call": "A call, in the trace",
        },
        without=("EZTrace", "floor once", "floor twice"),
    ),
    "syscall": Selection(
        {"ovnitrace / strace": "A system call / strace"},
        without=("floor", "libovni", "uftrace", "LTTng-UST", "EZTrace", "ltrace"),
    ),
    "unrecorded": Selection(
        {"an uncontended lock and unlock": "A free lock and its unlock"},
        without=("calls", "traced calls"),
    ),
    "paused": Selection({"a call": "A call while paused", AT_ONCE: "A paused redis, CPU time"}),
    "startup": Selection(
        {
            "ovnitrace": "A process",
            "ovnitrace run": "A short command under `run`",
            "ovnitrace / libovni": "A process / libovni",
            f"{PROMISES} / libovni": "Its floor with our promises / libovni",
        },
        without=("uftrace", "LTTng-UST", "EZTrace", "strace", "ltrace"),
    ),
    "names": Selection({"with / without": "`run`, keeping names / not"}),
    "thread": Selection(
        {
            "ovnitrace": "A thread",
            "ovnitrace / libovni": "A thread / libovni",
            "ovnitrace / floor": "A thread / its floor",
            f"{PROMISES} / floor": "That floor with our promises / without",
        },
        without=("uftrace", "LTTng-UST", "EZTrace"),
    ),
    "memory": Selection(
        {"ovnitrace, per live thread": "Memory of a live thread"},
        without=("libovni", "short", "long", "few", "many"),
    ),
    "pigz": Selection({AT_ONCE: "pigz, CPU time"}),
    "sqlite3": Selection(
        {
            AT_ONCE: "sqlite3, CPU time",
            RUN_AT_ONCE: "sqlite3 under `run`, all CPU time",
            "floor, more CPU time at once": "sqlite3, the floor",
            PROMISES_AT_ONCE: "sqlite3, the floor with our promises",
            f"{OUTSIDE}, more CPU time at once": "sqlite3, that floor drained from outside",
        }
    ),
    "make": Selection(
        {
            AT_ONCE: "`make -j`, CPU time",
            RUN_AT_ONCE: "`make -j` under `run`, all CPU time",
            "floor, more CPU time at once": "`make -j`, the floor",
            PROMISES_AT_ONCE: "`make -j`, the floor with our promises",
        }
    ),
    "audit": Selection(
        {"--audit / strace --seccomp-bpf": "`--audit` / `strace --seccomp-bpf`"},
        without=("strace",),
    ),
    "sampling": Selection(
        {
            "xz, samples": "Samples, CPU time of xz",
            "Python, samples": "Samples, CPU time of Python",
            "a process, samples": "Samples, a process",
        },
        without=("perf record -g", "gprofng collect app"),
    ),
    "heap": Selection(
        {
            "jq: peak, --heap / heaptrack": "jq's peak, `--heap` / heaptrack",
            "jq: added time, --heap / heaptrack": "jq's time, `--heap` / heaptrack",
        }
    ),
    "functions": Selection({"ovnitrace / uftrace": "A call under `--functions` / uftrace"}),
    "sweep": Selection({"sweep / its runs untraced": "`faults` / as many untraced runs"}),
    "memcached": Selection(
        {"ovnitrace, slower by": "memcached, its clients' wall time"},
        without=("uftrace", "strace", "untraced again"),
    ),
    "mpi": Selection({"ovnitrace / EZTrace": "An MPI message / EZTrace"}),
    "harness": Selection({"the same with the helpers": "A shell test with the helpers"}),
    "readers": Selection(
        {
            "report": "Speed of `report`",
            "report / uftrace report": "Speed of `report` / `uftrace report`",
            "top / ovnitop": "Speed of `top` / `ovnitop`",
        },
        without=(
            "check",
            "export -f html",
            "export -f paraver",
            "ovniemu",
            "dump --raw",
            "ovnidump",
        ),
    ),
    "large": Selection({"report, peak memory": "Memory of `report` on a large trace"}),
    "ranks": Selection(
        {
            "report, wall time": "`report` on 10,000 ranks",
            "report, peak memory": "Memory of `report` on 10,000 ranks",
        }
    ),
}
