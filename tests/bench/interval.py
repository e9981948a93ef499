"""The median of some rounds, how far to trust it, and what that says of a target."""

from collections.abc import Sequence
from math import comb, inf
from typing import Literal

CONFIDENCE = 0.95
# With five, all lie on one side of the true median once in 16 times.
FEWEST_ROUNDS = 6

Interval = tuple[float, float]


def median_interval(values: Sequence[float]) -> Interval | None:
    """Holds the true median with at least CONFIDENCE, whatever the shape of the noise.

    Each value falls below the median as a coin falls heads, so the binomial distribution
    says how many of the lowest and highest values can be left out."""
    count = len(values)
    rank, ways_to_miss = 0, 1
    while 2 * ways_to_miss / 2**count <= 1 - CONFIDENCE:
        rank += 1
        ways_to_miss += comb(count, rank)
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def judge(
    interval: Interval | None, at_least: float | None, at_most: float | None
) -> Literal["met", "missed", "unclear", "measured"]:
    if at_least is None and at_most is None:
        return "measured"
    least = -inf if at_least is None else at_least
    most = inf if at_most is None else at_most
    low, high = interval or (-inf, inf)
    if least <= low and high <= most:
        return "met"
    return "missed" if high < least or most < low else "unclear"
