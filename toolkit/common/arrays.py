"""Array types."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import numpy.ma  # polars and np.unique import it at their first call, which would be inside the first plan
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

UNLIMITED = 2**40
"""Room without a limit. It can be summed over a cluster's nodes without overflow."""


def distinct(numbers: Ints) -> tuple[Ints, Ints]:
    """As `np.unique` with its inverse, but faster for small numbers that are not negative."""
    is_used = np.bincount(numbers) > 0
    return is_used.nonzero()[0], (is_used.cumsum() - 1)[numbers]


class Ragged(NamedTuple):
    """Lists of numbers. List `n` is `values[starts[n] : starts[n + 1]]`."""

    starts: Ints
    values: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Ragged":
        starts = np.cumsum([0, *map(len, lists)])
        return cls(starts, np.fromiter(chain.from_iterable(lists), np.int64, starts[-1]))

    @classmethod
    def grouped(cls, owners: Ints, values: Ints, lists: int) -> "Ragged":
        """Each value goes in its owner's list."""
        return cls(np.append(0, np.bincount(owners, minlength=lists).cumsum()), values[owners.argsort(kind="stable")])

    def gather(self, lists: Ints) -> tuple[Ints, Ints]:
        """For each value of these lists: its list's place in `lists`, and the value."""
        firsts = self.starts[lists]
        sizes = self.starts[lists + 1] - firsts
        places = np.arange(len(lists)).repeat(sizes)
        return places, self.values[np.arange(len(places)) + (firsts - sizes.cumsum() + sizes)[places]]
