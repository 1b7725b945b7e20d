"""Ten unlinked SNPs in 1,000 samples. SNPs 0 and 1 carry any main effects, and the planted pair is 4 and 8."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.calibration.parts import SAMPLES, Drawn, Scenario, cases, epistasis, populations, study_of, survival

PAIR = (4, 8)


def genotypes(rng, low=0.2, high=0.5):
    return rng.binomial(2, rng.uniform(low, high, (10, 1)), (10, SAMPLES))


def two_main_effects(doses, size):
    total = doses[0] + doses[1]
    return size * (total - total.mean())


def no_effect(rng, planted, **options):
    doses = genotypes(rng)
    return Drawn(study_of(doses, cases(rng, epistasis(doses, PAIR, 0.3 * planted))), PAIR, options)


def unequal_variance(rng, planted):
    doses = genotypes(rng)
    return Drawn(study_of(doses, rng.normal(epistasis(doses, PAIR, 0.2 * planted), 1 + 0.5 * doses[0])), PAIR)


def skewed(rng, planted):
    doses = genotypes(rng)
    return Drawn(
        study_of(doses, np.exp(0.4 * doses[0] + rng.normal(epistasis(doses, PAIR, 0.12 * planted), 0.7))), PAIR
    )


def confounder(rng, planted):
    doses, driver = genotypes(rng), rng.normal(size=SAMPLES)
    doses[:2] = rng.binomial(2, expit(driver - 0.7), (2, SAMPLES))
    status = cases(rng, 1.5 * driver - 1 + epistasis(doses, PAIR, 0.4 * planted))
    return Drawn(study_of(doses, status, driver=driver), PAIR)


def rare_alleles(rng, planted):
    doses = genotypes(rng, 0.01, 0.1)
    doses[list(PAIR)] = rng.binomial(2, 0.1, (2, SAMPLES))
    return Drawn(study_of(doses, cases(rng, two_main_effects(doses, 1) + epistasis(doses, PAIR, 0.35 * planted))), PAIR)


def few_cases(rng, planted):
    doses = genotypes(rng)
    status = cases(rng, two_main_effects(doses, 0.5) - 3.05 + epistasis(doses, PAIR, 0.7 * planted))
    return Drawn(study_of(doses, status), PAIR)


def timed(rng, planted):
    doses = genotypes(rng)
    trait = survival(rng, two_main_effects(doses, 1.2) + epistasis(doses, PAIR, 0.2 * planted))
    return Drawn(replace(study_of(doses, trait.outcome), trait=trait), PAIR)


def binary_with_covariates(rng, planted):
    doses, age, sex = genotypes(rng), rng.normal(size=SAMPLES), rng.integers(0, 2, SAMPLES)
    log_odds = two_main_effects(doses, 1.2) + 0.5 * (age + sex) - 2 + epistasis(doses, PAIR, 0.45 * planted)
    return Drawn(study_of(doses, cases(rng, log_odds), age=age, sex=sex), PAIR)


def ranked(rng, planted):
    doses = genotypes(rng)
    values = two_main_effects(doses, 2) + rng.normal(epistasis(doses, PAIR, 0.15 * planted))
    return Drawn(study_of(doses, values), PAIR, {"transform": "rank"})


def two_populations(rng, planted):
    """With components from 300 SNPs, most of which are not scanned."""
    population = np.arange(SAMPLES) % 2
    doses = populations(rng, population, 300, ld=0)
    status = cases(rng, 2.0 * population - 1.5 + epistasis(doses[::30], PAIR, 0.35 * planted))
    return Drawn(study_of(doses, status, scanned=10), PAIR, {"pcs": 2})


def strong_pair_in_triples(rng, planted):
    doses, triple = genotypes(rng, 0.4), (2, *PAIR)
    log_odds = doses[:2].sum(axis=0) % 2 - 0.5 + planted * (doses[list(triple)].sum(axis=0) % 2 - 0.5)
    return Drawn(study_of(doses, cases(rng, log_odds)), triple, {"order": 3})


def parity(rng, planted):
    doses = genotypes(rng)
    return Drawn(study_of(doses, cases(rng, 0.55 * (doses[list(PAIR)].sum(axis=0) % 2 - 0.5))), PAIR)


def recessive(rng, planted, binary):
    """Only the 20 to 40 samples that are homozygous at both SNPs are affected."""
    carriers = np.zeros(SAMPLES, bool)
    while not 20 <= carriers.sum() <= 40:
        doses = genotypes(rng, 0.35, 0.47)
        carriers = (doses[list(PAIR)] == 2).all(axis=0)
    return Drawn(study_of(doses, cases(rng, 3.0 * carriers - 1) if binary else rng.normal(1.3 * carriers)), PAIR)


SCENARIOS = [
    Scenario("No effect", no_effect),
    Scenario("No effect, `--method boost`", partial(no_effect, method="boost")),
    Scenario("The variance depends on one SNP", unequal_variance),
    Scenario("Skewed trait with one main effect", skewed),
    Scenario("A covariate drives a binary trait and two SNPs", confounder),
    Scenario("Rare alleles, two main effects", rare_alleles),
    Scenario("5% cases, two main effects", few_cases),
    Scenario("Survival, two strong main effects", timed),
    Scenario("Binary with covariates, two strong main effects", binary_with_covariates),
    Scenario("Two strong main effects, `--transform rank`", ranked),
    Scenario("Two populations, with components", two_populations),
    Scenario("Triples, where a pair interacts", strong_pair_in_triples, share=0.5),
    Scenario("A parity interaction", parity, ("power",)),
    Scenario("A recessive interaction, continuous", partial(recessive, binary=False), ("power",)),
    Scenario("A recessive interaction, binary", partial(recessive, binary=True), ("power",)),
]
