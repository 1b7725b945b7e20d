"""Ant colony search in two stages, after AntEpiSeeker (Wang et al. 2010).

Ants lay pheromone by the rank of their combination, not by its chi-square, so that any statistic can steer.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.search.archive import Archive
from gpumdr.analyses.search.format1.hints import best_rows, by_rank, draw, main_effect_shares
from gpumdr.arrays import Floats
from gpumdr.study.genotypes import Genotypes

ITERATIONS = 40
LEAST_ANTS = 32
COLONY_SHARE = 0.7
"""Of the budget. The second stage has the rest."""
EVAPORATION = 0.25
SCOUT_SHARE = 0.5
"""Scouts walk wholly at random, which is the only way to meet a pair whose SNPs show nothing alone."""
FOLLOWS_TRAIL, FOLLOWS_HINT, WANDERS = 0.55, 0.2, 0.25
"""How the other ants choose each of their SNPs."""
ELITE_PATHS, ELITE_SHARE = 10, 0.3
"""The best paths so far lay pheromone in every iteration, so that one lucky find is followed up."""
SUSPECTED_PATHS = 1000


def _pheromone_of(archive: Archive, rows: NDArray[np.int64]) -> Floats:
    order, n_snps = archive.space.order, archive.space.n_snps
    amounts = np.repeat(by_rank(archive.statistics[rows]) / order, order)
    return np.bincount(archive.combinations[rows].ravel(), amounts, n_snps).astype(float)


def _run_colony(archive: Archive, hints: Floats, rng: np.random.Generator) -> Floats:
    space = archive.space
    allowance = max(1, int(COLONY_SHARE * archive.budget))
    n_ants = max(LEAST_ANTS, -(-allowance // ITERATIONS))
    n_scouts = int(SCOUT_SHARE * n_ants)
    pheromone, elite = hints, np.empty(0, np.int64)
    # Repeated paths are free, so the colony may need more iterations to use its allowance.
    for _ in range(2 * ITERATIONS):
        start = archive.size
        if start >= allowance:
            break
        odds = FOLLOWS_TRAIL * pheromone + FOLLOWS_HINT * hints + WANDERS / space.n_snps
        scouts = rng.integers(space.n_snps, size=(n_scouts, space.order), dtype=np.int32)
        followers = draw(odds, (n_ants - n_scouts, space.order), rng)
        archive.enter(space.with_required(np.concatenate([followers, scouts]), rng))
        if len(new := np.arange(start, archive.size)):
            elite = best_rows(archive, np.concatenate([elite, new]), ELITE_PATHS)
            laid = (1 - ELITE_SHARE) * _pheromone_of(archive, new) + ELITE_SHARE * _pheromone_of(archive, elite)
            pheromone = pheromone + EVAPORATION * (laid - pheromone)
    return pheromone


def search(genotypes: Genotypes, archive: Archive, values: Floats, rng: np.random.Generator) -> None:
    """After the colony, combine exhaustively the SNPs of the best paths, then those with most pheromone."""
    hints = main_effect_shares(genotypes, values)
    pheromone = _run_colony(archive, hints, rng)
    suspected = archive.combinations[best_rows(archive, np.arange(archive.size), SUSPECTED_PATHS)]
    suspicion = np.zeros(archive.space.n_snps)
    np.maximum.at(suspicion, suspected, np.arange(len(suspected), 0, -1)[:, None])
    archive.exhaust(archive.shortlist(suspicion, archive.spare // 2))
    archive.exhaust(archive.shortlist(pheromone + hints, archive.spare))
    archive.climb(pheromone + hints, 1)
