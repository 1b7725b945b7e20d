"""Searches that score only some combinations, for orders at which no machine can try them all."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from gpumdr.analyses.search import ants, cuckoo, relief
from gpumdr.analyses.search.archive import Archive, Space
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.job import Score, Search, count_combinations
from gpumdr.errors import InputError
from gpumdr.options.search import SearchOptions
from gpumdr.study.model import Study

MAX_EVALUATIONS = 50_000_000

_Explorer = Callable[[Archive, Floats, np.random.Generator], None]


def evaluations_for(n_snps: int, options: SearchOptions) -> int:
    """The most combinations that one run of a search scores."""
    budget = options.evaluations or min(max(100_000, 20 * n_snps), MAX_EVALUATIONS)
    if budget > MAX_EVALUATIONS:
        raise InputError(
            f"--evaluations is {budget:,}, but a search remembers each one and takes {MAX_EVALUATIONS:,} at "
            "most. Lower it, or thin the SNPs and use --search exhaustive."
        )
    return budget


def _try_all(archive: Archive, _values: Floats, _rng: np.random.Generator) -> None:
    archive.exhaust(np.arange(archive.space.n_snps))


def _run(
    explore: _Explorer, space: Space, budget: int, score: Score, values: Floats, rng: np.random.Generator
) -> tuple[Combinations, Floats, int]:
    archive = Archive(space, score, budget)
    explore(archive, values, rng)
    return archive.combinations, archive.statistics, archive.size


def prepare_search(study: Study, order: int, options: SearchOptions) -> Search:
    """Do the work that no trait affects. The result can be pickled, and called from several threads."""
    n_snps = study.genotypes.n_snps
    line, groups = cuckoo.arrange(study.snps, options.genes, order)
    space = Space(order, groups, np.ones(n_snps, bool) if study.required is None else study.required)
    budget = evaluations_for(n_snps, options)
    everything = count_combinations(n_snps, int(space.required.sum()), order)

    explore: _Explorer
    if everything <= budget:
        explore = _try_all
    elif options.search == "cuckoo":
        explore = partial(cuckoo.search, study.genotypes, line)
    elif options.search == "ants":
        explore = partial(ants.search, study.genotypes)
    else:
        explore = partial(relief.search, relief.Neighbourhood.of(study.genotypes, options.memory))
    return partial(_run, explore, space, min(budget, everything))
