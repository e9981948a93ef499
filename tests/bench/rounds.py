"""Interleaved rounds of trials, and the figures that follow from them."""

import random
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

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
    # A slow peer takes part in the first rounds only.
    most_rounds: int | None = None
    # A peer that breaks is skipped; anything else that breaks fails the benchmark.
    is_peer: bool = False


@dataclass
class Figure:
    name: str
    unit: str
    verdict: Verdict
    value: float | None = None
    # The quartiles of the same formula, applied to each round alone.
    quartiles: list[float] | None = None
    rounds: int = 0
    at_most: float | None = None
    at_least: float | None = None
    note: str | None = None


@dataclass
class Rounds:
    rounds: list[dict[str, Sample]] = field(default_factory=list)
    dropped: dict[str, tuple[Verdict, str]] = field(default_factory=dict)

    def minima(self) -> Round:
        """Noise only adds, so the least of each measure is nearest to its true cost."""
        least: dict[str, Sample] = {}
        for one_round in self.rounds:
            for name, sample in one_round.items():
                if name not in self.dropped:
                    so_far = least.get(name, sample)
                    least[name] = {key: min(sample[key], so_far[key]) for key in sample}
        return least

    def by_round(self, formula: Formula) -> Iterator[float]:
        for one_round in self.rounds:
            try:
                yield formula(one_round)
            except (KeyError, Failure):
                continue

    def figure(
        self,
        name: str,
        unit: str,
        formula: Formula,
        at_most: float | None = None,
        at_least: float | None = None,
        by_median: bool = False,
    ) -> Figure:
        """`by_median` is for trials whose noise has been cancelled, and so goes both ways."""
        figure = Figure(name, unit, "measured", at_most=at_most, at_least=at_least)
        try:
            value = figure.value = formula(self.minima())
        except KeyError as trial:
            figure.verdict, figure.note = self.dropped[trial.args[0]]
            return figure
        except Failure as failure:
            figure.verdict, figure.note = "failed", str(failure)
            return figure

        values = list(self.by_round(formula))
        figure.rounds = len(values)
        if by_median:
            value = figure.value = statistics.median(values)
        if len(values) > 1:
            figure.quartiles = statistics.quantiles(values, method="inclusive")
        if at_most is not None:
            figure.verdict = "met" if value <= at_most else "missed"
        if at_least is not None:
            figure.verdict = "met" if value >= at_least else "missed"
        return figure


def doubted(figure: Figure, control: Figure) -> Figure:
    """`control` is the same figure where the truth is 0. A verdict that lies within
    that error of its limit is chance."""
    if figure.value is not None and figure.at_most is not None and control.value is not None:
        if abs(figure.value - figure.at_most) < abs(control.value):
            figure.verdict = "unclear"
    return figure


def interleave(trials: Mapping[str, Trial], count: int) -> Rounds:
    """Runs each trial once a round, in an order that changes, so that drift meets all alike."""
    result = Rounds()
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
        if divisor <= 0:
            raise Failure("the cost to compare with is lost in the noise")
        return dividend / divisor

    return divide
