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


def _flights(shape: tuple[int, ...], scale: float, lengths: Places, rng: Generator) -> Places:
    """Lévy steps, whose tail falls as 1 / length, to either side. `scale` is in lengths of the stretch."""
    uniform = rng.random(shape) - 0.5
    steps = np.ceil(np.minimum(scale * lengths * (0.5 / (np.abs(uniform) + 1e-12) - 1), 2**30))
    return np.copysign(steps, uniform).astype(np.int32)


def _crossed(top: Places, interchangeable: bool, generation: int, lengths: Places, rng: Generator) -> Places:
    """An egg from each top nest and a random one, nearer the better. A nest that meets itself makes a short flight."""
    n_choices, n_top, order = top.shape
    own, other, choice = np.arange(n_top), rng.integers(n_top, size=(n_choices, n_top)), np.arange(n_choices)[:, None]
    better, worse = top[choice, np.minimum(own, other)], top[choice, np.maximum(own, other)]
    if interchangeable:
        worse = np.roll(worse, generation % order, axis=2)
    eggs = np.where(rng.random(top.shape) < GOLDEN_SECTION, better, worse)
    idle = (eggs == better).all(axis=2, keepdims=True) | (own == other)[..., None]
    moved = np.arange(order) == rng.integers(order, size=(n_choices, n_top, 1))
    return np.where(idle, better + moved * _flights(top.shape, generation**-2, lengths, rng), eggs)


def _search_choices(stretches: Stretches, choices: Combinations, quota: int, archive: Archive, rng: Generator) -> None:
    """Nests are [choice, nest, place], best first, and count from the start of each place's stretch."""
    starts, lengths = stretches.starts[choices][:, None], stretches.lengths[choices][:, None]
    interchangeable = bool((stretches.lengths == archive.space.n_snps).all())
    n_nests, choice = min(quota, max(LEAST_NESTS, quota // GENERATIONS)), np.arange(len(choices))[:, None]
    n_top = max(1, int(TOP_SHARE * n_nests))

    def merits_of(eggs: Places) -> Floats:
        """An egg that was laid before is lost, or copies of one nest would fill the top."""
        known = archive.size
        rows = archive.enter(stretches.line[starts + eggs].reshape(-1, archive.space.order))
        first = rows > np.maximum.accumulate(np.append(known - 1, rows[:-1]))
        return np.where(first, archive.merits[rows, 0], -np.inf).reshape(eggs.shape[:2])

    nests = (rng.random((len(choices), n_nests, choices.shape[1])) * lengths).astype(np.int32)
    merits = merits_of(nests)
    for generation in range(1, quota // n_nests):
        ranked = np.argsort(-merits, axis=1, kind="stable")
        top, abandoned = nests[choice, ranked[:, :n_top]], nests[choice, ranked[:, n_top:n_nests]]
        flown = abandoned + _flights(abandoned.shape, generation**-0.5, lengths, rng)
        eggs = np.concatenate([_crossed(top, interchangeable, generation, lengths, rng), flown], axis=1) % lengths
        nests = np.concatenate([top, eggs], axis=1)
        merits = np.concatenate([merits[choice, ranked[:, :n_top]], merits_of(eggs)], axis=1)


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
