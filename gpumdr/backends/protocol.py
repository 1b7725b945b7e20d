"""What the engine asks of a backend: count a tile's tables, bound them, and return the few that matter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.screens import Screen

if TYPE_CHECKING:
    from gpumdr.nulls.orbits import Orbits
    from gpumdr.nulls.permutations import Permutations

Traits = TypeVar("Traits")
"""A batch of resamples, each the trait as observed or under one permutation, in a backend's own form."""

NO_SNP = -1
"""The anchor of an order-1 tile: a SNP with every sample at level 0."""


class Tile(NamedTuple):
    """The entries (prefix + (anchor, partner), resample) for which the anchor comes before the partner.

    SNPs are positions in the scan order. The prefix's cells split the samples, and within each
    the job is a pair scan, so one kernel serves every order.
    """

    prefix: tuple[int, ...]
    """Ascending, and before every anchor. Empty for orders 1 and 2."""
    anchors: range
    """A shard's anchors have a step above 1."""
    partners: range
    resamples: range
    """Of the batch."""

    @property
    def useful_anchors(self) -> range:
        """Those that have a partner."""
        return range(self.anchors.start, min(self.anchors.stop, self.partners.stop - 1), self.anchors.step)

    @property
    def partners_per_anchor(self) -> NDArray[np.int64]:
        anchors = np.arange(self.anchors.start, self.anchors.stop, self.anchors.step)
        return np.clip(self.partners.stop - 1 - anchors, 0, len(self.partners))

    @property
    def n_entries(self) -> int:
        return int(self.partners_per_anchor.sum()) * len(self.resamples)


def even_slices(whole: range, longest: int) -> list[range]:
    n_slices = -(-len(whole) // longest)
    return [whole[len(whole) * i // n_slices : len(whole) * (i + 1) // n_slices] for i in range(n_slices)]


class Survivors(NamedTuple):
    """Entries that a screen could not rule out, each once, in any order."""

    anchor: NDArray[np.int32]
    partner: NDArray[np.int32]
    resample: NDArray[np.int32]
    bound: NDArray[np.float32]
    """At least the mean bound over training sets; infinite for an entry that reached one set's threshold."""

    @classmethod
    def empty(cls, size: int = 0) -> Survivors:
        anchor, partner, resample = np.empty((3, size), np.int32)
        return cls(anchor, partner, resample, np.empty(size, np.float32))

    def take(self, chosen: slice | NDArray) -> Survivors:
        return Survivors(self.anchor[chosen], self.partner[chosen], self.resample[chosen], self.bound[chosen])


class Backend(ABC, Generic[Traits]):
    """Holds one study's genotypes. Several threads call it at once."""

    name: ClassVar[str]

    def __init__(self, genotypes: Genotypes, scan_order: NDArray[np.int32]) -> None:
        """`scan_order[position]` is a row of `genotypes`. Sparser SNPs tend to come first."""
        self.genotypes = genotypes
        self.scan_order = scan_order

    @abstractmethod
    def encode(self, coding: Coding, permutations: Permutations, batch: range | None) -> Traits:
        """These permutations of the trait, or for None the observed trait. Backends of one kind share the result."""

    @abstractmethod
    def bytes_per_permutation(self, coding: Coding) -> int:
        """The host memory that `encode` takes."""

    @abstractmethod
    def tile_entries(self, coding: Coding, order: int) -> float:
        """The entries that it screens in roughly a tenth of a second."""

    def transformed_pairs(self, screen: Screen, coding: Coding, orbits: Orbits, order: int) -> float:
        """The combinations that it screens under a whole coset in roughly a tenth of a second.

        0 if it would count each permutation by itself.
        """
        return 0

    @abstractmethod
    def screen(
        self, screen: Screen, traits: Traits, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        """The entries whose bound reaches a threshold, or None if there are more than `capacity`.

        `thresholds` is [resample of the batch, 1 + coding.n_held_out]: for the mean bound, then for each
        training set's. They may be infinite. Rounding may keep extra entries, but never drops one.
        """

    @abstractmethod
    def tabulate(self, traits: Traits, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        """The exact tables of [entry, order] rows of `genotypes`, each under its own resample of `traits`."""
