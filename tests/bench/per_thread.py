"""What a process and a thread cost: time to start, and memory."""

from collections.abc import Iterator

from interval import FEWEST_ROUNDS
from rounds import OURS, Figure, Rounds, added, of, ratio, scaled
from session import Session
from tracers import Files, Launcher, NamesLauncher

KIB = 1 << 10


def against_libovni(rounds: Rounds, wall: str, cpu: str, limit: float) -> Iterator[Figure]:
    for name, measure, at_most in ("", wall, limit), (", in CPU time", cpu, None):
        against = ratio(added(OURS, measure), added("libovni", measure))
        yield rounds.figure(f"ovnitrace / libovni{name}", "x", against, at_most)


def floor_against_libovni(rounds: Rounds, floor: Files, wall: str) -> Figure:
    against = ratio(added(floor.name, wall), added("libovni", wall))
    return rounds.figure(f"{floor.name} / libovni", "x", against)


def startup(session: Session) -> Iterator[Figure]:
    """Added wall time of a process that makes one call, into a new trace"""
    floors = [Files(session.machine, serves) for serves in (False, True)]
    trials = {
        tracer.name: session.trial(tracer, session.workload("once"), 1, most_rounds)
        for tracer, most_rounds in [
            (session.untraced, None),
            (session.ours, None),
            (Launcher(session.machine), None),
            *((floor, None) for floor in floors),
            (session.libovni, None),
            (session.uftrace, 10),
            (session.lttng, FEWEST_ROUNDS),
            (session.eztrace, FEWEST_ROUNDS),
        ]
    }
    # The stub makes no system call for strace to see.
    trials["strace"] = session.trial(session.strace, session.workload("once"), 0, 10)
    trials["ltrace"] = session.trial(session.ltrace, session.workload("once"), 1, 10)
    rounds = session.interleave(trials, 200)
    for name in list(trials)[1:]:
        yield rounds.figure(name, "ms", scaled(added(name, "wall"), 1e-6))
    yield from against_libovni(rounds, "wall", "cpu", 1)
    for floor in floors:
        yield floor_against_libovni(rounds, floor, "wall")


def names(session: Session) -> Iterator[Figure]:
    """What keeping its names adds to `ovnitrace run` on a program that makes one call"""
    keeping, plain = (NamesLauncher(session.machine, keeps_names=keeps) for keeps in (True, False))
    trials = {
        tracer.name: session.trial(tracer, session.workload("once"), 1)
        for tracer in (keeping, plain)
    }
    rounds = session.interleave(trials, 200)
    yield rounds.figure(keeping.name, "ms", scaled(added(keeping.name, "wall", plain.name), 1e-6))
    for name, measure, at_most in ("", "wall", 1.1), (", in CPU time", "cpu", None):
        against = ratio(of(keeping.name, measure), of(plain.name, measure))
        yield rounds.figure(f"with / without{name}", "x", against, at_most)


def thread(session: Session) -> Iterator[Figure]:
    """Added wall time of a thread that is created, makes one call and is joined"""
    floor, serving = (Files(session.machine, serves) for serves in (False, True))
    trials = {}
    for tracer, usual_threads, most_rounds in [
        (session.untraced, 200, None),
        (session.ours, 200, None),
        (floor, 200, None),
        (serving, 200, None),
        (session.libovni, 200, None),
        (session.uftrace, 200, FEWEST_ROUNDS),
        (session.lttng, 200, FEWEST_ROUNDS),
        (session.eztrace, 10, FEWEST_ROUNDS),
    ]:
        threads = session.size(usual_threads)
        command = session.workload("serial", threads, 1)
        trials[tracer.name] = session.trial(tracer, command, threads, most_rounds)
    rounds = session.interleave(trials, 20)
    for name in list(trials)[1:]:
        yield rounds.figure(name, "us", scaled(added(name, "step_wall"), 1e-3))
    yield from against_libovni(rounds, "step_wall", "step_cpu", 0.4)
    yield floor_against_libovni(rounds, floor, "step_wall")
    for name, limit in (OURS, 1.15), (serving.name, None):
        against_floor = ratio(added(name, "step_wall"), added(floor.name, "step_wall"))
        yield rounds.figure(f"{name} / floor", "x", against_floor, limit)


def memory(session: Session) -> Iterator[Figure]:
    """Added peak memory of the traced program"""
    # Each half of a thread's calls fills its ring, whatever the scale.
    threads, calls_each = 2 * session.size(50), 10_000
    crowd = session.workload("crowd", threads, calls_each)
    calls = session.size(300_000)
    trials = {
        tracer.name: session.trial(tracer, crowd, threads * calls_each)
        for tracer in (session.untraced, session.ours, session.libovni)
    }
    for name, count in ("short", calls), ("long", 10 * calls):
        trials[name] = session.trial(session.ours, session.workload("stub", 1, count), count)
    for name, count in ("few", threads), ("many", 10 * threads):
        trials[name] = session.trial(session.ours, session.workload("serial", count, 1), count)
    rounds = session.interleave(trials, 10)

    for name, limit in (OURS, 512), ("libovni", None):
        per_thread = scaled(added(name, "peak"), 1 / threads / KIB)
        yield rounds.figure(f"{name}, per live thread", "KiB", per_thread, limit)
    # The kernel counts resident pages in batches, so "no growth" is less than one ring.
    for what, large, small in ("calls", "long", "short"), ("ended threads", "many", "few"):
        growth = scaled(added(large, "peak", small), 1 / KIB)
        yield rounds.figure(f"growth with ten times the {what}", "KiB", growth, 256)
    yield rounds.figure("the whole process, one thread", "KiB", scaled(of("long", "peak"), 1 / KIB))
