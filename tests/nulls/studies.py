"""Studies with relatives or structure. Doses are [SNP, sample]."""

from dataclasses import replace

import numpy as np
import pandas as pd

import gpumdr
from gpumdr.confirm.designs import Designs
from gpumdr.confirm.dose_terms import dose_terms
from tests.studies import make_study


def strangers(rng, n_snps=60, n_samples=800):
    return rng.binomial(2, rng.uniform(0.25, 0.5, (n_snps, 1)), (n_snps, n_samples)).astype(np.uint8)


def siblings(rng, n_snps=300, n_families=20, size=20):
    """Doses, each sample's family, and a polygenic effect with variance 1."""
    family = np.arange(n_families * size) // size
    parents = rng.random((2, 2, n_snps, n_families)) < rng.uniform(0.2, 0.5, (n_snps, 1))
    chosen = rng.random((2, n_snps, len(family))) < 0.5
    doses = np.where(chosen, parents[:, 0][..., family], parents[:, 1][..., family]).sum(axis=0).astype(np.uint8)
    genetic = rng.normal(size=n_snps) @ doses
    return doses, family, (genetic - genetic.mean()) / genetic.std()


def two_populations(rng, n_snps=100, n_samples=800):
    population = np.arange(n_samples) % 2
    frequencies = rng.uniform(0.15, 0.85, (n_snps, 2))[:, population]
    return rng.binomial(2, frequencies).astype(np.uint8), population


def parity(doses, first=0, second=1):
    return (doses[first] + doses[second]) % 2 - 0.5


def study_of(doses, values, **covariates):
    study = make_study(doses, values, "binary" if values.dtype == bool else "continuous")
    return replace(study, covariates=pd.DataFrame(covariates, index=range(len(values)), dtype=float))


def scan(study, **options):
    return gpumdr.scan(study, **{"permutations": 39, "top": 20, "threads": 1, **options})


def first_dose_term(study, null):
    columns = dose_terms(study, null, Designs(study, null), np.array([[0, 1]], np.int32), 1)
    return columns["beta"][0], columns["se"][0]


def hits(result):
    models = result.models[result.models["verdict"] == "significant"]
    return list(zip(models["snp1"], models["snp2"], strict=True))


def reasons(result):
    return " ".join(result.summary["null_model"]["reasons"])
