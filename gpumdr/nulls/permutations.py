"""Permutations of the trait. Any machine can draw any one of them, without the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled
from gpumdr.nulls.orbits import IDENTITY, Orbits
from gpumdr.options.common import MAX_PERMUTATIONS

if TYPE_CHECKING:
    from gpumdr.nulls.groups import Groups
    from gpumdr.options.permutations import PermutationOptions


@dataclass(frozen=True, eq=False)
class Permutations:
    count: int
    seed: int
    members: NDArray[np.int64]
    """The samples, group by group."""
    group_ends: NDArray[np.int64]
    given: NDArray[np.integer] | None = None
    blocks: NDArray[np.int64] | None = None
    """[sample], numbered from 0. A block is some pairs, which all swap or none does, or one sample of a later group."""
    orbits: Orbits | None = None
    """Under `--shuffle group`."""

    @classmethod
    def of(cls, n_samples: int, groups: Groups, options: PermutationOptions, default_count: int) -> Permutations:
        count, given = options.permutations, None
        if options.permutation_file:
            given = _read(options.permutation_file, n_samples)
            if count not in (None, len(given)):
                raise InputError(
                    f"--permutations is {count}, but {options.permutation_file} holds {len(given)}. Drop one."
                )
            count = len(given)
        elif count is None:
            count = default_count
        codes = np.zeros(n_samples, np.int64) if groups.codes is None else groups.codes
        return cls(count, options.seed, np.argsort(codes, kind="stable"), np.bincount(codes).cumsum(), given)

    @property
    def shuffle(self) -> str:
        return "file" if self.given is not None else "group" if self.orbits else "random"

    @property
    def strata(self) -> NDArray[np.int64]:
        """[sample]: its group."""
        strata = np.empty_like(self.members)
        strata[self.members] = np.arange(len(self.group_ends)).repeat(np.diff(self.group_ends, prepend=0))
        return strata

    @property
    def scheme(self) -> list[NDArray | None]:
        """What decides the permutations beyond the seed, the groups and a file."""
        return [self.blocks, *([self.orbits.members, self.orbits.words] if self.orbits else [])]

    def from_group(self, scores: Floats) -> Permutations:
        return replace(self, orbits=Orbits.deal(scores, self.strata, self.count, self.seed, self.blocks))

    def batch_from(self, start: int, longest: int) -> range:
        """The permutations from `start` on that are best counted together."""
        end = self.orbits.end_of_coset(start) if self.orbits else self.count
        return range(start, min(start + longest, end))

    def save(self, file: Path) -> None:
        """As `--permutation-file` reads them. One is in memory at a time."""
        header = {"descr": "<i4", "fortran_order": False, "shape": (self.count, len(self.members))}
        with file.open("wb") as output:
            np.lib.format.write_array_header_1_0(output, header)
            for index in range(self.count):
                output.write(self[index].astype("<i4").data)

    def __getitem__(self, index: int) -> NDArray[np.integer]:
        """Sample i gets the trait of sample `self[index][i]`."""
        if index == IDENTITY:
            return np.arange(len(self.members), dtype=np.int32)
        if self.given is not None:
            return self.given[index]
        if self.orbits:
            return self.orbits.sources(self.orbits.elements[index])
        # NumPy keeps a generator's raw bits the same across releases, but not its shuffles.
        bits = streams.permutation(self.seed, index).random_raw(len(self.members))
        return _shuffle_within_groups(self.members, self.group_ends, bits[self._coins])

    @cached_property
    def _coins(self) -> NDArray[np.int64] | slice:
        """[place]: whose random bits it takes. Every pair of a block takes those of the first."""
        if self.blocks is None:
            return slice(None)
        blocks = self.blocks[self.members]
        firsts = np.unique(blocks, return_index=True)[1][blocks]
        return firsts + (np.arange(len(blocks)) - firsts) % 2


@compiled
def _shuffle_within_groups(
    members: NDArray[np.int64], group_ends: NDArray[np.int64], bits: NDArray[np.uint64]
) -> NDArray[np.int32]:
    sources = np.empty(len(members), np.int32)
    start = 0
    for end in group_ends:
        for place in range(start, end):
            other = start + np.int64(bits[place] % np.uint64(place - start + 1))
            sources[members[place]] = sources[members[other]]
            sources[members[other]] = members[place]
        start = end
    return sources


def _read(file: Path, n_samples: int) -> NDArray[np.integer]:
    try:
        given = np.lib.format.open_memmap(file, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {file} as an array saved by numpy.save: {error}") from None
    if given.dtype.kind not in "iu" or given.shape[1:] != (n_samples,) or not 0 < len(given) <= MAX_PERMUTATIONS:
        raise InputError(
            f"{file} holds {given.dtype} values of shape {given.shape}. It must hold integers, with 1 to "
            f"{MAX_PERMUTATIONS:,} rows and a column for each of the {n_samples:,} analysed samples."
        )
    everyone = np.arange(n_samples)
    for index, row in enumerate(given):
        if not np.array_equal(np.sort(row), everyone):
            raise InputError(f"Row {index} of {file} must hold each of 0 to {n_samples - 1} exactly once.")
    return given
