"""AntEpiSeeker's two colonies and two stages (Wang et al. 2010, BMC Research Notes 3:117).

Ants carry more SNPs than a model has. A set of six holds 15 pairs, which is how a colony meets a pair whose SNPs
show nothing alone.
"""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np
from numpy.random import Generator

from gpumdr.analyses.search.archive import Archive, Space, best_of
from gpumdr.analyses.search.counter import LARGEST_SET
from gpumdr.analyses.search.guide import Guide, standardised
from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled

ANTS = 1000
FIRST_PHEROMONE, EVAPORATION, DEPOSIT = 100.0, 0.05, 0.01
SUSPECTED_SETS, SUSPECTED_SNPS = 1000, 200
COLONY_SHARES = (0.25, 0.5)
"""Of the budget. With 200 evaluations for each of L SNPs, they give the original's 0.05 L and 0.1 L iterations."""
_LEAST_ITERATIONS = 10
_SNPS_PER_ANT = 20
"""An iteration passes over every SNP's pheromone, so a very wide study gets more ants and fewer iterations."""
_SIGNPOSTS_PER_SNP = 4


@compiled
def _walk(pheromone: Floats, sets: Combinations, rng: Generator) -> None:
    """Draw each ant's SNPs in proportion to their pheromone. One that it holds already is drawn again."""
    n_signposts, ends, total = _SIGNPOSTS_PER_SNP * len(pheromone), np.empty(len(pheromone)), 0.0
    for snp in range(len(pheromone)):
        total += pheromone[snp]
        ends[snp] = total
    # Equally spaced signposts spare a draw nearly all of its search along the running sum.
    signposts, start = np.empty(n_signposts, np.int32), 0
    for snp in range(len(pheromone)):
        ends[snp] = ends[snp] / total * n_signposts
        for signpost in range(start, math.ceil(ends[snp])):
            signposts[signpost] = snp
        start = math.ceil(ends[snp])
    for ant in range(len(sets)):
        place = 0
        while place < sets.shape[1]:
            point = rng.random() * n_signposts
            snp = signposts[int(point)]
            while ends[snp] <= point:
                snp += 1
            fresh = True
            for earlier in range(place):
                fresh &= sets[ant, earlier] != snp
            sets[ant, place] = snp
            place += fresh


def _colony(guide: Guide, space: Space, size: int, n_sets: int, rng: Generator) -> tuple[Combinations, Floats]:
    """The best sets, best first, and each SNP's pheromone."""
    n_ants = max(1, min(max(ANTS, space.n_snps // _SNPS_PER_ANT), n_sets // _LEAST_ITERATIONS))
    pheromone = np.full(space.n_snps, FIRST_PHEROMONE)
    walked, merits = np.empty((n_sets, size), np.int32), np.empty(n_sets)
    for start in range(0, n_sets, n_ants):
        _walk(pheromone, sets := walked[start : start + n_ants], rng)
        chi_squares, df = guide.chi_squares(space.with_required(sets, rng))
        merits[start : start + n_ants] = standardised(chi_squares, df)
        laid = np.bincount(sets.ravel(), chi_squares.repeat(size), space.n_snps)
        pheromone = (1 - EVAPORATION) * pheromone + DEPOSIT * laid + np.finfo(float).tiny
    return walked[best_of(merits, SUSPECTED_SETS)], pheromone


def search(guide: Guide, archive: Archive, rng: Generator) -> None:
    """After the colonies, score the combinations within their best sets, and of the SNPs with most pheromone."""
    space, colonies, budget = archive.space, [], archive.budget
    for size, share in zip((LARGEST_SET, space.order + 1), COLONY_SHARES, strict=True):
        n_sets = int(share * budget)
        colonies.append(_colony(guide, space, min(size, space.n_snps), n_sets, rng))
        archive.spend(n_sets)
    for turns_left, (sets, _) in zip((2, 1), colonies, strict=True):
        within = sets[:, list(combinations(range(sets.shape[1]), space.order))].reshape(-1, space.order)
        archive.enter(within[: archive.spare // turns_left])
    for turns_left, (_, pheromone) in zip((2, 1), colonies, strict=True):
        archive.exhaust(archive.shortlist(pheromone, archive.spare // turns_left)[:SUSPECTED_SNPS])
    archive.climb(guide.alone)
