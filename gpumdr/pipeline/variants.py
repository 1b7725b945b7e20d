"""Where the MDR variants that are more than a statistic enter a scan: its traits and its permutations."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.analyses import first_model
from gpumdr.analyses.combined_traits import combine_traits
from gpumdr.analyses.correction import Correction
from gpumdr.analyses.explicit import ShuffledSnps
from gpumdr.engine.job import Job
from gpumdr.errors import InputError
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.collapse import Collapsed
from gpumdr.study.load import SizeCheck, StudyReader, load_study
from gpumdr.study.model import Study


def read_study(input: Any, options: ScanOptions, check_size: SizeCheck | None = None) -> Study:
    """With `--combine`, the listed traits become one."""
    if options.combine is None:
        return load_study(input, options, check_size)
    if options.matching or options.repeats:
        raise InputError("--combine takes one row for each real sample. Drop --trios, --sib-pairs and --repeats.")
    if not isinstance(input, Study):
        reader = StudyReader(input, options, check_size)
        if len(names := reader.trait_names()) > 1:
            return combine_traits(reader.study(names[0], names[1:]), options.combine)
    raise InputError("--combine needs two or more traits in --pheno-name, such as A,B.")


def adapt(
    job: Job, correction: type[Correction], genes: Collapsed | None, options: ScanOptions
) -> tuple[Job, Correction]:
    """Change what the permutations repeat or record."""
    if genes and genes.rebuild:
        job = replace(job, stand_ins=partial(genes.rebuild, job.permutations))
    if options.correction == "explicit":
        if not np.isin(job.scores, np.arange(job.statistic.coding.n_categories)).all():
            raise InputError(
                "--correction explicit shuffles genotypes within classes, so it needs a binary or ordinal trait "
                "without covariates, and --null-model glm if anything else is taken out of it."
            )
        classes = pd.factorize(job.permutations.strata * len(job.scores) + job.scores)[0]
        if np.mean(np.bincount(classes)[classes] > 1) < 0.5:
            raise InputError(
                "--correction explicit shuffles within each class of each permutation group, and most samples are "
                "alone in theirs. Use --method mbmdr or boost to test for interaction."
            )
        job = replace(job, stand_ins=ShuffledSnps(job.genotypes, classes, options.seed))
    if options.test != "training" and job.permutations.count:
        job = replace(job, collector=first_model.COLLECTORS[options.test])
        return job, first_model.FirstModelTest(job, options.alpha, options.test, options.correction == "omnibus")
    return job, correction(job, options.alpha)
