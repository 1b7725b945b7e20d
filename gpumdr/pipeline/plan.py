"""From a study and its options to a job for the engine."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gpumdr import methods
from gpumdr.analyses.correction import Correction
from gpumdr.analyses.gamma import refuse_few_cases
from gpumdr.analyses.search import evaluations_for, prepare_search
from gpumdr.arrays import Saved
from gpumdr.engine.job import Job
from gpumdr.engine.shuffle import with_shuffle
from gpumdr.errors import InputError
from gpumdr.nulls.family_shuffle import with_sibships_mirrored, with_some_held_still
from gpumdr.nulls.glm import Glm
from gpumdr.nulls.groups import Groups, check_groups
from gpumdr.nulls.model import NullModel, Use, fit_null_model
from gpumdr.nulls.permutations import Permutations
from gpumdr.options.correction import CORRECTIONS
from gpumdr.options.hardware import HardwareOptions
from gpumdr.options.parsing import implementation
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.collapse import Collapsed, collapse
from gpumdr.pipeline.limits import check_combinations
from gpumdr.pipeline.pairs import with_pair_list
from gpumdr.pipeline.variants import adapt
from gpumdr.pipeline.wide_factors import check_wide_factors
from gpumdr.resources import available_cores
from gpumdr.study.model import Study
from gpumdr.tables.classifier import SampleClassifier
from gpumdr.tables.statistic import Statistic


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
    format_1: bool = False
    """A run that was stored in format 1 goes on as it began: with that time's searches, and a coin for each child."""
    genes: Collapsed | None = None
    """Under `--collapse`, whose genes are the factors of `study`."""

    @classmethod
    def of(cls, study: Study, options: ScanOptions, saved_null: Saved | None = None, format_1: bool = False) -> Plan:
        options, pair_list = with_pair_list(study, methods.with_defaults(options))
        _check_size(study, options)
        check_wide_factors(study, options)
        if format_1:
            study = replace(study, families=None)
        if options.correction == "gamma" and not format_1:
            refuse_few_cases(study.trait)
        use = use_of(study, options)
        study, null = fit_null_model(study, options, use, saved_null)
        check_wide_factors(study, options, null)
        of_snps, genotypes, exhaustive = study, study.genotypes, options.search == "exhaustive"
        groups = Groups() if options.permutation_file and not study.matched else null.groups(study, options.strata)
        notes = [*study.notes, *pair_list.notes, *null.notes, *null.reasons]
        notes += check_groups(groups, study) if options.permutations != 0 else []
        if genes := collapse(study, null, options) if options.collapse else None:
            study, genotypes, notes = genes.study, genes.study.genotypes, notes + genes.notes
            _check_size(study, options)
        statistic = methods.choose(study, null, options)
        correction: type[Correction] = implementation(CORRECTIONS, options.correction)
        required = np.ones(genotypes.n_snps, bool) if study.required is None else study.required
        with_only = np.zeros(genotypes.n_snps, bool) if study.against is None else ~study.against
        n_training_sets = statistic.coding.n_held_out if exhaustive else 0
        permutations = Permutations.of(genotypes.n_samples, groups, options, correction.default_permutations)
        exposed = permutations.count and _exposed_to_linkage(study, groups, options)
        # Only strong linkage inflates a test of interaction, so that keeps its shuffle unless the SNPs show some.
        if exposed and (mirrored := with_sibships_mirrored(permutations, null.scores, of_snps, use.interaction)):
            permutations, groups = mirrored, groups._replace(name="sibships")
            notes.append("A permutation turns each sibship's order upside down or leaves it, which allows for linkage.")
        elif study.strata and study.strata.whole and not options.permutation_file:
            permutations = with_some_held_still(permutations, null.scores, of_snps.genotypes)
        job = Job(
            genotypes,
            null.scores,
            statistic,
            permutations,
            correction.collector_for(options.shard is not None),
            options.order,
            (options.top, *[options.consistency_top or 1] * n_training_sets),
            np.lexsort((-genotypes.level_counts[:, 0], ~with_only, ~required)).astype(np.int32),
            int(required.sum()),
            options.seed,
            options.only(HardwareOptions),
            0 if exhaustive else evaluations_for(genotypes.n_snps, options),
            listed=pair_list.combinations,
            first_partner=int(with_only.sum()),
        )
        job = with_shuffle(job, study, options.shuffle, format_1)
        return cls(options, study, null, groups, *adapt(job, correction, genes, options), notes, format_1, genes)

    def prepare_searches(self) -> None:
        """Apart from the rest, because a merge does not need them."""
        for order in () if self.job.exhaustive else self.job.orders:
            self.job.searches[order] = prepare_search(self.study, order, self.options, self.format_1)


def use_of(study: Study, options: ScanOptions) -> Use:
    """What the method needs of a null model. `options` has the method's defaults."""
    chosen, interaction = methods.method_class(options.method, options.measure), False
    kind = next((kind for kind in (study.trait.kind, "continuous") if kind in chosen.traits), None)
    if kind and issubclass(chosen, Statistic):
        statistic = chosen(study, Glm(study.trait.outcome, kind), options)
        interaction = all(statistic.claim(order).interaction for order in options.order)
    n_threads = options.threads or available_cores()
    reads_trait = issubclass(chosen, SampleClassifier) or options.correction == "explicit"
    return Use(
        "continuous" in chosen.traits and not reads_trait,
        interaction,
        not _permutes_all_samples(study, options),
        n_threads,
    )


def _exposed_to_linkage(study: Study, groups: Groups, options: ScanOptions) -> bool:
    """Whether siblings would be shuffled freely, unasked."""
    as_in_format_1 = (options.null_model, options.shuffle) == ("glm", "random")
    asked = study.strata or options.strata or options.permutation_file or options.correction == "explicit"
    return not (asked or as_in_format_1 or groups.name == "families")


def _permutes_all_samples(study: Study, options: ScanOptions) -> bool:
    """A narrower file was saved after duplicates were merged. A bad one is refused when it is read."""
    with suppress(OSError, ValueError, EOFError):
        if file := options.permutation_file:
            return np.lib.format.open_memmap(file, mode="r").shape[1:] == (study.genotypes.n_samples,)
    return False


def _check_size(study: Study, options: ScanOptions) -> None:
    n_snps = study.genotypes.n_snps
    if n_snps < max(options.order):
        raise InputError(
            f"--order {max(options.order)} needs that many SNPs, but {n_snps} can be scanned. "
            "Loosen the filters, or lower --order."
        )
    n_required = n_snps if study.required is None else int(study.required.sum())
    check_combinations(options, n_snps, n_required)
