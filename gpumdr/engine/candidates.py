"""What has passed a screen and waits to be scored, from any number of tiles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations
from gpumdr.backends.protocol import Stack, StackSurvivors

FIRST_ROUND = 2048


class Candidates(NamedTuple):
    positions: NDArray[np.int32]
    """[place in the combination, entry]"""
    resample: NDArray[np.int32]
    bound: NDArray[np.float32]

    @classmethod
    def of(cls, stack: Stack, found: StackSurvivors) -> Candidates:
        """A copy, so that the backend's whole buffer is not kept."""
        anchor, partner, resample, bound = found.entries
        positions = np.vstack([stack.prefixes[found.tile].T, anchor, partner])
        return cls(positions[-stack.order :], resample.copy(), bound.copy())

    @classmethod
    def join(cls, parts: list[Candidates]) -> Candidates:
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def take(self, chosen: NDArray) -> Candidates:
        return Candidates(self.positions[:, chosen], self.resample[chosen], self.bound[chosen])

    def side_by_side(self) -> Candidates:
        """With each combination's entries together, which makes them quicker to count."""
        return self.take(np.lexsort(self.positions)) if self.resample.any() else self

    def combinations(self, scan_order: NDArray[np.int32]) -> Combinations:
        """Ascending. On so short an axis, exchanging whole rows is far quicker than `np.sort`."""
        places = list(scan_order[self.positions])
        for end in range(len(places) - 1, 0, -1):
            for place in range(end):
                pair = places[place : place + 2]
                places[place : place + 2] = np.minimum(*pair), np.maximum(*pair)
        return np.stack(places, axis=1)

    def observed_first(self) -> Iterator[Candidates]:
        """`rounds` for a joint pass."""
        for part in (self.take(self.resample == 0), self.take(self.resample > 0)):
            yield from part.rounds()

    def rounds(self) -> Iterator[Candidates]:
        """Each resample's highest bound first, and then the highest of all.

        Scoring those raises the floors, which spares most of the others.
        """
        left, size, n_resamples = self, FIRST_ROUND, self.resample.max(initial=0) + 1
        if n_resamples > 1 and len(self.bound) > size // 8:
            highest = np.full(n_resamples, -np.inf, np.float32)
            np.maximum.at(highest, self.resample, self.bound)
            first = (self.bound == highest[self.resample]) & np.isfinite(self.bound)
            yield self.take(first)
            left = self.take(~first)
        while len(left.bound) > 2 * size:
            first = np.zeros(len(left.bound), bool)
            first[np.argpartition(left.bound, -size)[-size:]] = True
            yield left.take(first)
            left, size = left.take(~first), size * 8
        yield left
