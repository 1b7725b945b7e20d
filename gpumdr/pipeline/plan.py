"""From a study and its options to a job for the engine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpumdr import methods
from gpumdr.analyses.correction import Correction
from gpumdr.analyses.search import evaluations_for, prepare_search
from gpumdr.arrays import Saved
from gpumdr.engine.job import Job, count_combinations
from gpumdr.engine.shuffle import with_shuffle
from gpumdr.errors import InputError
from gpumdr.nulls.groups import Groups, check_groups
from gpumdr.nulls.model import NullModel, fit_null_model
from gpumdr.nulls.permutations import Permutations
from gpumdr.options.correction import CORRECTIONS
from gpumdr.options.hardware import HardwareOptions
from gpumdr.options.parsing import implementation
from gpumdr.options.scan import ScanOptions
from gpumdr.study.model import Study

MAX_COMBINATIONS = 10**15
"""For one order of an exhaustive scan: every pair of 40 million SNPs, or every triple of 180,000."""


@dataclass(frozen=True, eq=False)
class Plan:
    """What each stage hands to the next. Only the job goes to the workers."""

    options: ScanOptions
    """With the method's defaults filled in."""
    study: Study
    null: NullModel
    groups: Groups
    job: Job
    correction: Correction
    notes: list[str]
    """What the user should know before the scan starts."""

    @classmethod
    def of(
        cls, study: Study, options: ScanOptions, saved_null: Saved | None = None, coin_per_child: bool = False
    ) -> Plan:
        options = methods.with_defaults(options)
        genotypes, exhaustive = study.genotypes, options.search == "exhaustive"
        _check_size(study, options)
        null = fit_null_model(study, options, saved_null)
        groups = Groups() if options.permutation_file and not study.matched else null.groups(study, options.strata)
        notes = [*study.notes, *null.notes, *(check_groups(groups, study) if options.permutations != 0 else [])]
        statistic = methods.choose(study, null, options)
        correction: type[Correction] = implementation(CORRECTIONS, options.correction)
        required = np.ones(genotypes.n_snps, bool) if study.required is None else study.required
        n_training_sets = statistic.coding.n_held_out if exhaustive else 0
        job = Job(
            genotypes,
            null.scores,
            statistic,
            Permutations.of(genotypes.n_samples, groups, options, correction.default_permutations),
            correction.collector_for(options.shard is not None),
            options.order,
            (options.top, *[options.consistency_top or 1] * n_training_sets),
            np.lexsort((-genotypes.level_counts[:, 0], ~required)).astype(np.int32),
            int(required.sum()),
            options.seed,
            options.only(HardwareOptions),
            0 if exhaustive else evaluations_for(genotypes.n_snps, options),
        )
        job = with_shuffle(job, study, options.shuffle, coin_per_child)
        return cls(options, study, null, groups, job, correction(job, options.alpha), notes)

    def prepare_searches(self) -> None:
        """Apart from the rest, because a merge does not need them."""
        for order in () if self.job.exhaustive else self.job.orders:
            self.job.searches[order] = prepare_search(self.study, order, self.options)


def _check_size(study: Study, options: ScanOptions) -> None:
    n_snps = study.genotypes.n_snps
    if n_snps < max(options.order):
        raise InputError(
            f"--order {max(options.order)} needs that many SNPs, but {n_snps} can be scanned. "
            "Loosen the filters, or lower --order."
        )
    n_required = n_snps if study.required is None else int(study.required.sum())
    for order in options.order if options.search == "exhaustive" else ():
        if (count := count_combinations(n_snps, n_required, order)) > MAX_COMBINATIONS:
            raise InputError(
                f"{n_snps:,} SNPs make {count:.1e} combinations of {order}, and the limit is {MAX_COMBINATIONS:.0e}. "
                "Scan fewer SNPs (--prune-r2, --extract, --with), or use another --search."
            )
