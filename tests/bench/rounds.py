"""Interleaved rounds of trials, and the figures that follow from them."""

import math
import random
import statistics
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from interval import Interval, judge, median_interval
from machine import Failure, Sample

Verdict = Literal["met", "missed", "unclear", "measured", "skipped", "failed"]
Round = Mapping[str, Sample]
Formula = Callable[[Round], float]
OURS = "ovnitrace"
UNTRACED = "untraced"


class NotInstalled(Exception):
    """A peer or a program is missing, so its figures are skipped."""


@dataclass
class Trial:
    run: Callable[[], Sample]
    # A slow peer takes part in the first rounds only: at least FEWEST_ROUNDS.
    most_rounds: int | None = None
    # A peer that breaks is skipped; anything else that breaks fails the benchmark.
    is_peer: bool = False


@dataclass
class Figure:
    name: str
    unit: str
    verdict: Verdict
    # The median over the rounds, and its confidence interval.
    value: float | None = None
    interval: Interval | None = None
    rounds: int = 0
    at_most: float | None = None
    at_least: float | None = None
    note: str | None = None


@dataclass
class Rounds:
    rounds: list[dict[str, Sample]] = field(default_factory=list)
    dropped: dict[str, tuple[Verdict, str]] = field(default_factory=dict)

    def figure(
        self,
        name: str,
        unit: str,
        formula: Formula,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> Figure:
        """Applies the formula to each round alone, so that it compares trials that met the
        same state of the machine."""
        figure = Figure(name, unit, "measured", at_most=at_most, at_least=at_least)
        values = []
        for one_round in self.rounds:
            try:
                values.append(formula(one_round))
            except KeyError as absent:
                if absent.args[0] in self.dropped:
                    figure.verdict, figure.note = self.dropped[absent.args[0]]
                    return figure
                if not values:
                    raise

        figure.rounds = len(values)
        median, interval = statistics.median(values), median_interval(values)
        if math.isfinite(median):
            figure.value = median
        if all(map(math.isfinite, interval or [median])):
            figure.interval = interval
        else:
            figure.note = "the cost to compare with is lost in the noise"
        figure.verdict = judge(figure.interval, at_least, at_most)
        return figure


def interleave(trials: Mapping[str, Trial], count: int, without: Collection[str] = ()) -> Rounds:
    """Runs each trial once a round, in an order that changes, so that drift meets all alike."""
    result = Rounds(dropped={name: ("skipped", "left out") for name in without})
    order = random.Random(0)
    for number in range(count):
        result.rounds.append({})
        for name in order.sample(list(trials), len(trials)):
            trial = trials[name]
            if name in result.dropped or number >= (trial.most_rounds or count):
                continue
            try:
                result.rounds[-1][name] = trial.run()
            except NotInstalled as missing:
                result.dropped[name] = "skipped", f"{missing} is not installed"
            except Failure as failure:
                result.dropped[name] = "skipped" if trial.is_peer else "failed", str(failure)
    return result


def of(trial: str, measure: str) -> Formula:
    return lambda one_round: one_round[trial][measure]


def added(trial: str, measure: str, base: str = UNTRACED) -> Formula:
    return lambda one_round: one_round[trial][measure] - one_round[base][measure]


def scaled(formula: Formula, factor: float) -> Formula:
    return lambda one_round: formula(one_round) * factor


def ratio(top: Formula, bottom: Formula) -> Formula:
    def divide(one_round: Round) -> float:
        dividend, divisor = top(one_round), bottom(one_round)
        # Leaving such a round out would flatter the median.
        return dividend / divisor if divisor > 0 else math.inf

    return divide
