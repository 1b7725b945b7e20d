"""What the engine asks of a backend: count a tile's tables, bound them, and return the few that matter."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
    def n_entries(self) -> int:
        useful = self.useful_anchors
        n_before = len(range(useful.start, min(useful.stop, self.partners.start), useful.step))
        among = useful[n_before:]
        n_pairs = len(among) * (self.partners.stop - 1 - among.start) - among.step * math.comb(len(among), 2)
        return (n_before * len(self.partners) + n_pairs) * len(self.resamples)


@dataclass(frozen=True, eq=False)
class Stack:
    """Tiles that differ only in their prefixes and anchors, which a backend screens in one call.

    Above order 3 a prefix has so few entries that a call for each would cost more than counting them.
    """

    prefixes: NDArray[np.int32]
    """[tile, place]"""
    anchors: NDArray[np.int32]
    """[start or stop, tile]. Each tile has an anchor, and each anchor a partner."""
    step: int
    """Of the anchors. The starts differ by multiples of it."""
    partners: range
    resamples: range
    every_partner: bool = False
    """Whether an anchor also meets the partners before it. The prefix may then lie anywhere."""

    @classmethod
    def group(cls, tiles: Sequence[Tile]) -> list[Stack]:
        """As few stacks as hold the entries of some tiles of one order."""
        alike: dict[tuple[int, int, range, range], list[tuple[int, ...]]] = {}
        for prefix, anchors, partners, resamples in tiles:
            if anchors.start < (stop := min(anchors.stop, partners.stop - 1)) and partners and resamples:
                # Where the anchors alone limit the partners, tiles need not agree on a first one.
                shared = range(partners.stop) if prefix and partners.start <= anchors.start + 1 else partners
                key = anchors.step, anchors.start % anchors.step, shared, resamples
                alike.setdefault(key, []).append((anchors.start, stop, *prefix))
        arrays = {key: np.array(rows, np.int32) for key, rows in alike.items()}
        return [cls(rows[:, 2:], rows[:, :2].T, key[0], key[2], key[3]) for key, rows in arrays.items()]

    def __len__(self) -> int:
        return len(self.prefixes)

    def __getitem__(self, tiles: slice) -> Stack:
        return replace(self, prefixes=self.prefixes[tiles], anchors=self.anchors[:, tiles])

    @property
    def order(self) -> int:
        return 1 if self.anchors[0, 0] == NO_SNP else self.prefixes.shape[1] + 2

    @property
    def all_anchors(self) -> range:
        """From the first of any tile to the last."""
        return range(int(self.anchors[0].min()), int(self.anchors[1].max()), self.step)

    @property
    def n_anchors(self) -> NDArray[np.int32]:
        """[tile]"""
        return -((self.anchors[0] - self.anchors[1]) // self.step)

    @cached_property
    def rows(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """A *row* is one anchor of one tile. Gives each row's tile and anchor."""
        tile, within = number_items(self.n_anchors)
        return tile, self.anchors[0, tile] + self.step * within

    def first_partners(self, anchors: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.maximum(self.partners.start, (anchors + 1) * (not self.every_partner))

    @cached_property
    def n_entries(self) -> int:
        return int((self.partners.stop - self.first_partners(self.rows[1])).sum()) * len(self.resamples)

    def tiles(self) -> list[Tile]:
        assert not self.every_partner
        return [
            Tile(tuple(prefix), range(start, stop, self.step), self.partners, self.resamples)
            for prefix, start, stop in zip(self.prefixes.tolist(), *self.anchors.tolist(), strict=True)
        ]

    def every_entry(self) -> StackSurvivors:
        tile, anchor = self.rows
        firsts, n_resamples = self.first_partners(anchor), len(self.resamples)
        row, within = number_items((self.partners.stop - firsts) * n_resamples)
        partner, resample = firsts[row] + within // n_resamples, self.resamples.start + within % n_resamples
        return StackSurvivors(
            tile[row], Survivors(anchor[row], partner, resample, np.full(len(row), np.inf, np.float32))
        )


def number_items(lengths: NDArray[np.integer]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Of some lists laid end to end: each item's list, and its place in that."""
    owner = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return owner, (np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]).astype(np.int32)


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


class StackSurvivors(NamedTuple):
    tile: NDArray[np.int32]
    """[entry]: counted within the stack."""
    entries: Survivors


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

    def screen_stack(
        self, screen: Screen, traits: Traits, stack: Stack, thresholds: NDArray[np.float32], capacity: int
    ) -> StackSurvivors | None:
        """The same for all the tiles of a stack, here one by one."""
        if stack.every_partner:
            return stack.every_entry() if stack.n_entries <= capacity else None
        parts = []
        for tile in stack.tiles():
            if (part := self.screen(screen, traits, tile, thresholds, capacity)) is None:
                return None
            parts.append(part)
            capacity -= len(part.bound)
        tile_of = np.arange(len(parts), dtype=np.int32).repeat([len(part.bound) for part in parts])
        return StackSurvivors(tile_of, Survivors(*map(np.concatenate, zip(*parts, strict=True))))

    def screen_as_stack(
        self, screen: Screen, traits: Traits, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        """`screen`, for a backend that has its own `screen_stack`."""
        if not (stacks := Stack.group([tile])):
            return Survivors.empty()
        found = self.screen_stack(screen, traits, stacks[0], thresholds, capacity)
        return found.entries if found else None

    @abstractmethod
    def tabulate(self, traits: Traits, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        """The exact tables of [entry, order] rows of `genotypes`, each under its own resample of `traits`."""
