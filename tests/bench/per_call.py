"""What one call costs the traced program."""

from collections.abc import Iterator

from interval import FEWEST_ROUNDS
from machine import Command, Failure, Sample
from rounds import OURS, UNTRACED, Figure, Formula, Trial, added, of, ratio, scaled
from session import Session
from tracers import HandingFloor, Launcher, Ours, ServingFloor


def call(session: Session) -> Iterator[Figure]:
    """Added time per call, with its values and drains"""
    calls = session.size(500_000)
    peers = [session.floor, session.libovni, session.uftrace, session.lttng, session.eztrace]
    launcher = Launcher(session.machine)
    serving, handing = ServingFloor(session.machine), HandingFloor(session.machine)
    tracers = [session.ours, launcher, serving, handing, *peers]
    one_thread = session.workload("stub", 1, calls)
    trials = {t.name: session.trial(t, one_thread, calls) for t in [session.untraced, *tracers]}
    for tracer in session.untraced, session.ours, session.floor:
        # No more in all than above: fresh memory is dear in a virtual machine.
        for threads, word in (1, "once"), (2, "twice"):
            command = session.workload("stub", threads, calls // 2)
            trials[f"{tracer.name} {word}"] = session.trial(tracer, command, calls // 2 * threads)
    rounds = session.interleave(trials, 30)

    def cost(name: str) -> Formula:
        return added(name, "step_cpu")

    def against(name: str) -> Formula:
        return ratio(cost(OURS), cost(name))

    def two_against_one(name: str) -> Formula:
        two, one = (added(f"{name} {n}", "step_cpu", f"{UNTRACED} {n}") for n in ("twice", "once"))
        return ratio(two, one)

    for tracer in tracers:
        yield rounds.figure(tracer.name, "ns", cost(tracer.name))
    for name in OURS, launcher.name, serving.name, handing.name:
        in_all = scaled(added(name, "cpu"), 1 / calls)
        yield rounds.figure(f"{name}, in all processes", "ns", in_all)
    yield rounds.figure("ovnitrace / floor", "x", against("floor"), 1.5)
    yield rounds.figure("ovnitrace / libovni", "x", against("libovni"), 0.45)
    yield rounds.figure("ovnitrace / uftrace", "x", against("uftrace"), 0.35)
    yield rounds.figure("ovnitrace / LTTng-UST", "x", against("LTTng-UST"), 0.25)
    yield rounds.figure("ovnitrace / EZTrace", "x", against("EZTrace"))
    yield rounds.figure("ovnitrace, two threads / one", "x", two_against_one(OURS), 1.05)
    yield rounds.figure("floor, two threads / one", "x", two_against_one("floor"))
    yield rounds.figure("ovnitrace, trace per call", "B", scaled(of(OURS, "bytes"), 1 / calls))


def syscall(session: Session) -> Iterator[Figure]:
    """Added wall time per real write to the null device, as a cross-check"""
    trials = {}
    for tracer, usual_calls, most_rounds in [
        (session.untraced, 100_000, None),
        (session.ours, 100_000, None),
        (session.floor, 100_000, None),
        (session.libovni, 100_000, None),
        (session.uftrace, 100_000, None),
        (session.lttng, 100_000, FEWEST_ROUNDS),
        (session.eztrace, 100_000, FEWEST_ROUNDS),
        (session.strace, 5_000, FEWEST_ROUNDS),
        (session.ltrace, 2_000, FEWEST_ROUNDS),
    ]:
        calls = session.size(usual_calls)
        command = session.workload("real", 1, calls)
        trials[tracer.name] = session.trial(tracer, command, calls, most_rounds)
    rounds = session.interleave(trials, 12)

    yield rounds.figure("the write itself", "ns", of(UNTRACED, "step_wall"))
    for name in list(trials)[1:]:
        yield rounds.figure(name, "ns", added(name, "step_wall"))
    for name in "strace", "ltrace":
        against = ratio(added(OURS, "step_wall"), added(name, "step_wall"))
        yield rounds.figure(f"ovnitrace / {name}", "x", against)


def unrecorded(session: Session) -> Iterator[Figure]:
    """Added time of calls that leave no event"""

    def silent(tracer: Ours, mode: str, steps: int, absent_call: str) -> Trial:
        def run() -> Sample:
            with session.machine.folder() as folder:
                sample = session.record(tracer, session.workload(mode, 1, steps), folder)
                tracer.verify(folder, "pthread_create", 1)
                if tracer.count(folder, absent_call) > 0:
                    raise Failure(f"{absent_call} was recorded")
                return sample

        return Trial(run)

    calls, pairs = session.size(10_000_000), session.size(5_000_000)
    without_io = Ours(session.machine, ["OVNITRACE_CALLS=-io"])
    trials = {
        "calls": session.trial(session.untraced, session.workload("stub", 1, calls), calls),
        "locks": session.trial(session.untraced, session.workload("locks", 1, pairs), 0),
        "traced calls": silent(without_io, "stub", calls, "write"),
        "traced locks": silent(session.ours, "locks", pairs, "pthread_mutex_lock"),
    }
    rounds = session.interleave(trials, 30)
    group_off = added("traced calls", "step_cpu", "calls")
    yield rounds.figure("a call whose group is off", "ns", group_off, 2)
    lock_pair = added("traced locks", "step_cpu", "locks")
    yield rounds.figure("an uncontended lock and unlock", "ns", lock_pair, 3)


def functions(session: Session) -> Iterator[Figure]:
    """Added time per call of a library's function, under --functions"""
    calls = session.size(500_000)
    command: Command = [session.machine.program("imports"), calls]
    ours = Ours(session.machine, ["OVNITRACE_FUNCTIONS=labs"])
    trials = {
        t.name: session.trial(t, command, calls, call="labs") for t in [ours, session.uftrace]
    }
    rounds = session.interleave(
        trials | {UNTRACED: session.trial(session.untraced, command, 0)}, 20
    )
    for name in trials:
        yield rounds.figure(name, "ns", added(name, "step_cpu"))
    against = ratio(added(OURS, "step_cpu"), added("uftrace", "step_cpu"))
    yield rounds.figure("ovnitrace / uftrace", "x", against, 0.6)
