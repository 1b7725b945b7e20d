"""What a pass keeps of the entries that it scores, and the floors below which an entry cannot matter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.nulls.orbits import IDENTITY


class Entries(NamedTuple):
    combinations: Combinations
    """[entry, order]: rows of the genotypes, ascending."""
    resamples: NDArray[np.int32]
    scores: Floats
    """[entry, 1 + training sets]"""

    def take(self, chosen: NDArray) -> Entries:
        return Entries(self.combinations[chosen], self.resamples[chosen], self.scores[chosen])

    def reaching(self, floors: Floats) -> Entries:
        """Those with any score at its floor or above."""
        return self.take(np.flatnonzero((self.scores >= floors).any(axis=1)))

    @classmethod
    def join(cls, batches: list[Entries]) -> Entries:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


class Collector(ABC):
    """It never changes: adding gives a new one, so workers can read it while the scheduler moves on.

    What it ends up holding must not depend on the order of the additions, which is why any split of a scan gives
    one answer.
    """

    batch: range | None
    """The permutations that are its resamples, or None for the observed trait alone."""

    @property
    def is_joint(self) -> bool:
        """Whether the observed trait is its resample 0, ahead of some permutations."""
        return self.batch is not None and IDENTITY in self.batch

    @property
    @abstractmethod
    def floors(self) -> Floats:
        """[resample, score]: an entry whose scores are all below these cannot matter, whatever its combination."""

    def floors_of(self, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats:
        """[entry, score]: at least `floors`. The scorer is spared the entries that cannot reach them."""
        return self.floors[resamples]

    @abstractmethod
    def add(self, entries: Entries) -> Self:
        """Each entry that reaches its floors is offered once."""

    def needed(self, entries: Entries) -> Entries:
        """Of entries that a worker has added to its own copy, those that it must send back."""
        return entries
