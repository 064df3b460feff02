"""Telling a difference from noise, with an exact permutation test that is paired by case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True)
class Evidence:
    difference: int
    """How many more runs passed than in the baseline."""
    p_value: float
    """The chance of at least that difference, either way, between two sides that behave alike."""
    least_p_value: float
    """What it would be had all of the disagreement gone one way."""


def weigh(passes: Sequence[tuple[int, int]], repeats: int) -> Evidence:
    """Weigh each case's passes on the two sides, out of `repeats` runs on each.

    If the sides behave alike, every way of dealing a case's runs out to them is as likely as any other.
    For one case this is Fisher's exact test, and for one repeat it is the sign test, or McNemar's.
    """
    chances = np.ones(1)
    for ours, baseline in passes:
        if 0 < ours + baseline < 2 * repeats:
            chances = np.convolve(chances, _deals(ours + baseline, repeats))
    difference = sum(ours - baseline for ours, baseline in passes)
    widest = len(chances) - 1
    differences = np.arange(-widest, widest + 1, 2)
    p_value = chances[abs(differences) >= abs(difference)].sum()
    return Evidence(difference, min(1, float(p_value)), min(1, 2 * float(chances[0])))


@cache
def _deals(passes: int, repeats: int) -> list[float]:
    """Give the chance of each number of these passes that one side could be dealt."""
    possible = range(max(0, passes - repeats), min(passes, repeats) + 1)
    ways = comb(2 * repeats, passes)
    return [comb(repeats, ours) * comb(repeats, passes - ours) / ways for ours in possible]
