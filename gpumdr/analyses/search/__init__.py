"""Searches that score only some combinations, for orders at which no machine can try them all."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator

from gpumdr.analyses.search import ants, cuckoo, gibbs, grow, relief
from gpumdr.analyses.search.archive import NO_SNP, Archive, Space, best_of
from gpumdr.analyses.search.format1 import ants as first_ants
from gpumdr.analyses.search.format1 import cuckoo as first_cuckoo
from gpumdr.analyses.search.groups import arrange, genome_positions
from gpumdr.analyses.search.guide import Guide
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.job import count_combinations
from gpumdr.engine.trial import Trial
from gpumdr.errors import InputError
from gpumdr.methods.beam import log_gammas
from gpumdr.options.search import CHAINS, SWEEPS, SearchOptions
from gpumdr.study.genotypes import Genotypes
from gpumdr.study.model import Study

MAX_EVALUATIONS = 50_000_000
LEAST_FINALISTS, FINALIST_SHARE = 1000, 0.01
"""Of the sets that the guide has met, the method scores at least so many, and this share of the budget."""
_BYTES_PER_EVALUATION = 80

Found = tuple[Combinations, Floats, int]
"""Distinct combinations with their statistics, and how many of their order the search has tried."""


def evaluations_for(n_snps: int, options: SearchOptions) -> int:
    """The most sets that one run of a search scores, at one order."""
    if options.search == "grow":
        return max(math.comb(n_snps, 2), grow.KEPT * n_snps)
    budget = options.evaluations or min(max(100_000, 20 * n_snps), MAX_EVALUATIONS)
    if budget > MAX_EVALUATIONS:
        raise InputError(
            f"--evaluations is {budget:,}, but a search remembers each one and takes {MAX_EVALUATIONS:,} at "
            "most. Lower it, or thin the SNPs and use --search exhaustive."
        )
    return budget


@dataclass(frozen=True, eq=False)
class BudgetedSearch:
    genotypes: Genotypes
    space: Space
    budget: int

    @property
    def bytes_per_thread(self) -> int:
        return _BYTES_PER_EVALUATION * self.budget + self.genotypes.planes.nbytes

    def _finalists(self, archive: Archive, merit: int, trial: Trial) -> Found:
        """The method scores the best of the sets that were met. Their number is the same under every trait."""
        if not len(archive.complete):
            archive = Archive(self.space, trial, 1)
            archive.exhaust(self.space.filled())
        complete = archive.complete
        n_finalists = max(LEAST_FINALISTS, trial.n_reported, int(FINALIST_SHARE * self.budget))
        finalists = archive.combinations[complete[best_of(archive.merits[complete, merit], n_finalists)]]
        return finalists, trial(finalists), len(complete)


@dataclass(frozen=True, eq=False)
class ScoredSearch(BudgetedSearch):
    """The method itself scores every set."""

    explore: Callable[[Archive, Floats, Generator], None]

    def __call__(self, trial: Trial, values: Floats, rng: Generator) -> Found:
        archive = Archive(self.space, trial, self.budget)
        self.explore(archive, values, rng)
        return archive.combinations, archive.statistics, archive.size


@dataclass(frozen=True, eq=False)
class GuidedSearch(BudgetedSearch):
    explore: Callable[[Guide, Archive, Generator], None]

    def __call__(self, trial: Trial, values: Floats, rng: Generator) -> Found:
        guide = Guide(self.genotypes, values)
        archive = Archive(self.space, guide.merits, self.budget)
        self.explore(guide, archive, rng)
        return self._finalists(archive, int(trial.tests_interaction(self.space.order)), trial)


@dataclass(frozen=True, eq=False)
class GibbsSearch(BudgetedSearch):
    sampler: gibbs.Sampler
    _observed: list[gibbs.Samples] = field(default_factory=list)

    def _run(self, values: Floats, rng: Generator) -> tuple[Archive, gibbs.Samples]:
        guide = Guide(self.genotypes, values)
        archive = Archive(self.space, partial(gibbs.log_bayes_factors, guide.counter, self.sampler.gammas), self.budget)
        samples = self.sampler.sample(guide, archive, rng)
        if self.space.order > 2:
            # The chains may never have held so large a module, so fill up their best and climb from there.
            best = archive.combinations[best_of(archive.statistics, 1)].ravel()
            archive.exhaust(self.space.filled(best[best != NO_SNP]))
            archive.climb(guide.alone)
        return archive, samples

    def __call__(self, trial: Trial, values: Floats, rng: Generator) -> Found:
        archive, samples = self._run(values, rng)
        if trial.observed:
            self._observed[:] = [samples]
        return self._finalists(archive, 0, trial)

    def samples(self, observed_values: Floats, rng: Generator) -> gibbs.Samples:
        """Of the observed trait. Its chains run again only if another process ran them."""
        return self._observed[0] if self._observed else self._run(observed_values, rng)[1]


@dataclass(frozen=True, eq=False)
class GrowingSearch:
    order: int
    n_snps: int
    bytes_per_thread = 0

    def __call__(self, trial: Trial, values: Floats, rng: Generator) -> Found:
        def n_best(order: int) -> int:
            return grow.KEPT if order < self.order else trial.n_reported

        first = min(2, self.order)
        found = trial.scan(first, n_best(first))
        for order in range(3, self.order + 1):
            found = *trial.extend(found[0], n_best(order)), grow.count_extensions(found[0], self.n_snps)
        return found


@dataclass(frozen=True, eq=False)
class ByChoiceOfGroups:
    search: ScoredSearch | GuidedSearch

    @property
    def bytes_per_thread(self) -> int:
        return self.search.bytes_per_thread

    def __call__(self, trial: Trial, values: Floats, rng: Generator) -> Found:
        combinations, statistics, n_tried = self.search(trial, values, rng)
        kept = cuckoo.best_of_each_choice(self.search.space.places, combinations, statistics)
        return combinations[kept], statistics[kept], n_tried


AnySearch = ScoredSearch | GuidedSearch | GibbsSearch | GrowingSearch | ByChoiceOfGroups


def _try_all(archive: Archive, _values: Floats, _rng: Generator) -> None:
    archive.exhaust(np.arange(archive.space.n_snps))


def _gibbs_search(study: Study, space: Space, budget: int, options: SearchOptions) -> GibbsSearch:
    space = space._replace(places=genome_positions(study.snps), gap=gibbs.LEAST_GAP)
    if len(space.filled()) < space.order:
        raise InputError(
            f"--search gibbs puts no SNPs within {gibbs.LEAST_GAP // 1000} kb of each other in one model, and found "
            f"no {space.order} so far apart. Use --search exhaustive, or lower --order."
        )
    gammas = log_gammas(study.genotypes.n_samples, space.order)
    sampler = gibbs.Sampler(gammas, options.modules or space.n_snps, options.chains or CHAINS, options.sweeps or SWEEPS)
    return GibbsSearch(study.genotypes, space, budget, sampler)


def prepare_search(study: Study, order: int, options: SearchOptions, format_1: bool = False) -> AnySearch:
    """Do the work that no trait affects. The result can be pickled, and called from several threads."""
    genotypes, n_snps = study.genotypes, study.genotypes.n_snps
    if options.search == "grow":
        return GrowingSearch(order, n_snps)
    line, groups = arrange(study.snps, options, order)
    space = Space(order, groups, 0, np.ones(n_snps, bool) if study.required is None else study.required)
    budget = evaluations_for(n_snps, options)
    if options.search == "gibbs":
        return _gibbs_search(study, space, budget, options)

    search: ScoredSearch | GuidedSearch
    if (everything := count_combinations(n_snps, int(space.required.sum()), order)) <= budget:
        search = ScoredSearch(genotypes, space, everything, _try_all)
    elif options.search == "relief":
        neighbourhood = relief.Neighbourhood.of(genotypes, options.memory)
        search = ScoredSearch(genotypes, space, budget, partial(relief.search, neighbourhood))
    elif format_1:
        first = {"ants": partial(first_ants.search, genotypes), "cuckoo": partial(first_cuckoo.search, genotypes, line)}
        search = ScoredSearch(genotypes, space, budget, first[options.search])
    elif options.search == "ants":
        search = GuidedSearch(genotypes, space, budget, ants.search)
    else:
        stretches = cuckoo.Stretches.of(line, space, options.grouped)
        search = GuidedSearch(genotypes, space, budget, partial(cuckoo.search, stretches, options.grouped))
    return ByChoiceOfGroups(search) if options.grouped and not format_1 else search
