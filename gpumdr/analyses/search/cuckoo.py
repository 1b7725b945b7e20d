"""Cuckoo search epistasis (Aflakparast et al. 2014, Heredity 112:666), on Walton et al.'s modified cuckoo search.

The SNPs stand on a line. A nest is a combination, and each of its places moves within one stretch of the line: the
whole of it, or one group. Each choice of groups has its own nests, and many choices advance side by side.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from gpumdr.analyses.search.archive import Archive, Space, leading_combinations
from gpumdr.analyses.search.guide import Guide
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.job import count_combinations
from gpumdr.jit import compiled, inlined, uncounted

GENERATIONS = 50
TOP_SHARE = 0.25
"""Of the nests, these are kept and crossed. The others are abandoned."""
KEPT_PER_CHOICE = 100
GOLDEN_SECTION = (math.sqrt(5) - 1) / 2
LEAST_NESTS = 8
LEAST_PER_CHOICE = 200
"""Evaluations. If the budget cannot give every choice of groups so many, random choices get them."""
_NESTS_AT_ONCE = 2**14
_ROUNDS = 4
"""Repeated eggs are free, so it may take several rounds of searches to use the budget."""

Places = NDArray[np.int32]


class Stretches(NamedTuple):
    """Parts of a line of SNPs. Those that hold required SNPs hold no others, and come first."""

    line: NDArray[np.int32]
    starts: NDArray[np.int32]
    lengths: NDArray[np.int32]
    n_required: int

    @classmethod
    def of(cls, line: NDArray[np.int32], space: Space, grouped: bool) -> Stretches:
        """Without groups there are two: the required SNPs, and all SNPs."""
        required = line[space.required[line]]
        if not grouped:
            ends = np.array([0, len(required), len(required) + len(line)], np.int32)
            return cls(np.concatenate([required, line]), ends[:-1], np.diff(ends), 1)
        line = np.concatenate([required, line[~space.required[line]]])
        starts = np.flatnonzero(np.diff(2 * space.places[line] + space.required[line], prepend=-1)).astype(np.int32)
        return cls(line, starts, np.diff(starts, append=np.int32(len(line))), int(np.sum(starts < len(required))))


class Nests(NamedTuple):
    """Of some choices of groups. The top nests come first, and then the latest eggs."""

    places: Places
    """[choice, nest, place], counted from the start of each place's stretch."""
    merits: Floats
    """[choice, nest]"""


@inlined
def _fly(place: int, scale: float, length: int, uniform: float) -> int:
    """A Lévy step, whose tail falls as 1 / distance, to either side. `scale` is in lengths of the stretch."""
    step = np.ceil(min(scale * length * (0.5 / (abs(uniform - 0.5) + 1e-12) - 1), 2.0**30))
    moved = place + math.copysign(step, uniform - 0.5)
    return int(moved - length * np.floor(moved / length))


@inlined
def _cross(top: Places, own: int, turn: int, scale: float, lengths: Places, uniforms: Floats, egg: Places) -> None:
    """An egg from a top nest and a random one, nearer the better. One that is no different makes a short flight."""
    order, other = len(egg), int(uniforms[-1] * len(top))
    better, worse, idle = min(own, other), max(own, other), True
    for axis in range(order):
        inherited = own == other or uniforms[axis] < GOLDEN_SECTION
        turned = axis + turn - order * (axis + turn >= order)
        egg[axis] = top[better, axis] if inherited else top[worse, turned]
        idle &= egg[axis] == top[better, axis]
    if idle:
        axis = int(uniforms[-2] * order)
        egg[axis] = _fly(egg[axis], scale, lengths[axis], uniforms[-2] * order - axis)


@uncounted
def _lay(
    old: Nests, ranked: NDArray, lengths: Places, generation: int, turn: int, uniforms: Floats, new: Nests
) -> None:
    """Keep the top nests and cross them, and let the next best fly. `uniforms` is [choice, egg, order + 2]."""
    n_eggs, order = uniforms.shape[1], lengths.shape[1]
    n_top, far, near = new.merits.shape[1] - n_eggs, 1 / math.sqrt(generation), 1 / generation**2
    for choice in range(len(lengths)):
        before, after = old.places[choice], new.places[choice]
        for nest in range(n_top):
            new.merits[choice, nest] = old.merits[choice, ranked[choice, nest]]
            for axis in range(order):
                after[nest, axis] = before[ranked[choice, nest], axis]
        for egg in range(n_top):
            _cross(after[:n_top], egg, turn, near, lengths[choice], uniforms[choice, egg], after[n_top + egg])
        for egg in range(n_top, n_eggs):
            for axis in range(order):
                place = before[ranked[choice, egg], axis]
                after[n_top + egg, axis] = _fly(place, far, lengths[choice, axis], uniforms[choice, egg, axis])


@compiled
def _snps_of(places: Places, n_eggs: int, starts: Places, line: NDArray[np.int32]) -> Combinations:
    """Of the last nests of each choice."""
    snps, n_top = np.empty((len(places) * n_eggs, places.shape[2]), np.int32), places.shape[1] - n_eggs
    for choice in range(len(places)):
        for egg in range(n_eggs):
            for axis in range(places.shape[2]):
                snps[choice * n_eggs + egg, axis] = line[starts[choice, axis] + places[choice, n_top + egg, axis]]
    return snps


def _ranking(merits: Floats) -> NDArray[np.int64]:
    """Of each row, best first. With its number in its last bits, a plain sort ranks each merit, and meets no tie."""
    last_bits = (1 << merits.shape[1].bit_length()) - 1
    keys = np.minimum(1 - merits, np.finfo(float).max).view(np.int64) & ~last_bits | np.arange(merits.shape[1])
    return np.sort(keys.view(float)).view(np.int64) & last_bits


def _search_choices(stretches: Stretches, choices: Combinations, quota: int, archive: Archive, rng: Generator) -> None:
    starts, lengths, order = stretches.starts[choices], stretches.lengths[choices], choices.shape[1]
    interchangeable = bool((stretches.lengths == archive.space.n_snps).all())
    n_eggs = min(quota, max(LEAST_NESTS, quota // GENERATIONS))
    shape = len(choices), max(1, int(TOP_SHARE * n_eggs)) + n_eggs

    def hatch(nests: Nests) -> Nests:
        """An egg that was laid before is lost, or copies of one nest would fill the top."""
        known = archive.size
        rows = archive.enter(_snps_of(nests.places, n_eggs, starts, stretches.line))
        first = rows > np.maximum.accumulate(np.append(known - 1, rows[:-1]))
        nests.merits[:, -n_eggs:] = np.where(first, archive.merits[:, 0][rows], -np.inf).reshape(-1, n_eggs)
        return nests

    nests = hatch(Nests((rng.random((*shape, order)) * lengths[:, None]).astype(np.int32), np.full(shape, -np.inf)))
    for generation in range(1, quota // n_eggs):
        later = Nests(np.empty_like(nests.places), np.empty(shape))
        uniforms, turn = rng.random((len(choices), n_eggs, order + 2)), generation % order * interchangeable
        _lay(nests, _ranking(nests.merits), lengths, generation, turn, uniforms, later)
        nests = hatch(later)


def _choices_of_groups(stretches: Stretches, order: int, budget: int, rng: Generator) -> tuple[Combinations, int]:
    """Choices in random order, and the evaluations that each may use."""
    n_groups = len(stretches.starts)
    n_choices = count_combinations(n_groups, stretches.n_required, order)
    quota = max(budget // n_choices, min(LEAST_PER_CHOICE, round(float(stretches.lengths.mean()) ** order)))
    n_taken = -(-budget // quota)
    if n_choices <= 2 * n_taken:
        every = np.concatenate(list(leading_combinations(n_groups, stretches.n_required, order)))
        return rng.permutation(every)[:n_taken], quota
    return rng.integers([stretches.n_required, *[n_groups] * (order - 1)], size=(n_taken, order), dtype=np.int32), quota


def _batches(
    stretches: Stretches, grouped: bool, archive: Archive, rng: Generator
) -> Iterator[tuple[Combinations, int]]:
    order, spare = archive.space.order, archive.spare
    if not grouped:
        yield np.array([[0, *[1] * (order - 1)]], np.int32), spare
        return
    choices, quota = _choices_of_groups(stretches, order, spare, rng)
    step = max(1, _NESTS_AT_ONCE // max(LEAST_NESTS, quota // GENERATIONS))
    for start in range(0, len(choices), step):
        yield choices[start : start + step], quota


def search(stretches: Stretches, grouped: bool, guide: Guide, archive: Archive, rng: Generator) -> None:
    for _ in range(_ROUNDS):
        if archive.spare > archive.budget // 10:
            for choices, quota in _batches(stretches, grouped, archive, rng):
                _search_choices(stretches, choices, quota, archive, rng)
    archive.climb(guide.alone)


def best_of_each_choice(groups: NDArray[np.int64], combinations: Combinations, statistics: Floats) -> NDArray[np.int64]:
    """The rows to keep."""
    ranked = np.argsort(-statistics, kind="stable")
    choices = pd.DataFrame(np.sort(groups[combinations[ranked]], axis=1))
    return ranked[choices.groupby(list(choices)).cumcount().to_numpy() < KEPT_PER_CHOICE]
