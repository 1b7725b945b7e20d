"""Small random studies, built without the readers."""

import numpy as np
import pandas as pd

from gpumdr.methods import choose
from gpumdr.nulls.glm import Glm
from gpumdr.options.method import MethodOptions
from gpumdr.options.null_model import NullOptions
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Strata, Study, Trait


def random_doses(rng, n_snps, n_samples, missing=0.0, maf=(0.05, 0.5)):
    """[SNP, sample], with either allele counted."""
    frequency = rng.uniform(*maf, n_snps)
    frequency = np.where(rng.random(n_snps) < 0.3, 1 - frequency, frequency)
    doses = rng.binomial(2, frequency[:, None], (n_snps, n_samples)).astype(np.uint8)
    doses[rng.random(doses.shape) < missing] = MISSING
    return doses


def strata_of(groups):
    return None if groups is None else Strata(np.asarray(groups), "groups")


def make_study(doses, outcome, kind="binary", groups=None, **fields):
    genotypes = Genotypes.from_doses(doses)
    ids = [f"S{index}" for index in range(len(doses))]
    snps = pd.DataFrame({"id": ids, "chr": "0", "pos": 0, "allele1": "A", "allele0": "G", "labels": None})
    people = [f"P{index}" for index in range(doses.shape[1])]
    outcome = np.asarray(outcome, float)
    return Study(
        genotypes,
        snps,
        pd.DataFrame({"fid": people, "iid": people, "father": "0", "mother": "0", "sex": 0}),
        Trait("y", kind, outcome),
        pd.DataFrame(index=range(len(people))),
        lambda chromosome: iter([(snps, genotypes)]),
        strata_of(groups),
        **fields,
    )


def plan_of(study, **given):
    return Plan.of(study, ScanOptions.parse(**{"null_model": "glm", **given}))


def null_of(study, **given):
    """The model of the named covariates alone."""
    return Glm.fit(study, NullOptions.parse(**given))


def statistic_of(study, **given):
    return choose(study, null_of(study, transform=given.pop("transform", None)), MethodOptions.parse(**given))
