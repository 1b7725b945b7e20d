"""Modified cuckoo search with Lévy flights, after CSE (Aflakparast et al. 2014; Walton et al. 2011).

The SNPs stand on a line, by position or gene by gene. A nest is a combination, and a flight moves some of its
SNPs along the line: mostly to near neighbours, which may tag the same variant, and now and then far away.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from gpumdr.analyses.search.archive import Archive
from gpumdr.analyses.search.format1.hints import best_rows, draw, main_effect_shares
from gpumdr.arrays import Combinations, Floats
from gpumdr.study.genotypes import Genotypes

GENERATIONS = 50
LEAST_BROOD = 8
LEVY_INDEX = 1.5
FLIGHT_SCALE = 4.0
"""In lengths of the line, in the first generation. Even late flights must be able to reach any SNP."""
GOLDEN_SECTION = (np.sqrt(5) - 1) / 2


def _fly(nests: Combinations, n_moved: ArrayLike, scale: float, length: int, rng: Generator) -> Combinations:
    """Move some SNPs of each nest by steps with a power-law tail, around a line whose ends are joined."""
    moving = rng.random(nests.shape).argsort(axis=1) < np.reshape(n_moved, (-1, 1))
    steps = np.ceil(scale * rng.pareto(LEVY_INDEX, moving.sum()) % length).astype(np.int32)
    flown = nests.copy()
    flown[moving] = (nests[moving] + steps * rng.choice([-1, 1], len(steps))) % length
    return flown


def _ranks(n_nests: int, count: int, rng: Generator) -> NDArray[np.int64]:
    """Ranks from 0, each with a chance of about 1 / (rank + 1)."""
    return ((n_nests + 1) ** rng.random(count)).astype(np.int64).clip(1, n_nests) - 1


def _exchange(top: Combinations, count: int, scale: float, length: int, rng: Generator) -> Combinations:
    """Eggs between two top nests, nearer the better one. A nest that meets itself makes a short flight."""
    better, worse = np.sort(_ranks(len(top), 2 * count, rng).reshape(2, count), axis=0)
    from_better = rng.random((count, top.shape[1])) < GOLDEN_SECTION
    eggs = np.where(from_better, top[better], rng.permuted(top[worse], axis=1))
    alone = better == worse
    eggs[alone] = _fly(top[better[alone]], 1, scale, length, rng)
    return eggs


def search(genotypes: Genotypes, line: NDArray[np.int32], archive: Archive, values: Floats, rng: Generator) -> None:
    """`line` comes from `arrange`. Nests hold places on it, and the archive holds SNPs."""
    space, length = archive.space, len(line)
    place_of = np.argsort(line).astype(np.int32)
    hints = main_effect_shares(genotypes, values)[line]
    # A generation has five broods: one by the hints, one at random, two by flights and one by exchange.
    brood = max(LEAST_BROOD, archive.budget // (5 * GENERATIONS))
    best = np.empty(0, np.int64)
    # Repeated eggs are free, so it may take more generations to use the budget.
    for generation in range(1, 4 * GENERATIONS):
        shape = (brood, space.order)
        eggs = [draw(hints, shape, rng), rng.integers(length, size=shape, dtype=np.int32)]
        if len(top := place_of[archive.combinations[best]]):
            n_moved = rng.integers(1, max(2, space.order), 2 * brood)
            sources = top[_ranks(len(top), 2 * brood, rng)]
            eggs.append(_fly(sources, n_moved, FLIGHT_SCALE * length / np.sqrt(generation), length, rng))
            eggs.append(_exchange(top, brood, length / generation**2, length, rng))
        start = archive.size
        archive.enter(space.with_required(line[np.concatenate(eggs)], rng))
        if archive.size == archive.budget:
            return
        best = best_rows(archive, np.concatenate([best, np.arange(start, archive.size)]), brood)
