"""The faults of real studies, with about 200 linked SNPs. `mice` is the folder of the public mouse data, or None."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.calibration.parts import (
    SAMPLES,
    SNPS,
    Drawn,
    Scenario,
    cases,
    common_snps,
    drifted,
    epistasis,
    linked_alleles,
    load_mice,
    populations,
    sibships,
    standard,
    study_of,
    survival,
    trait_of,
    unrelated,
)

SIZE, LOG_ODDS = 0.21, 0.43
"""Of the planted pair: in 1,000 clean samples, about four scans in five find it."""
GLM = {"null_model": "glm"}
WITH_IDEAL = ("null", "power", "ideal")


def _start(rng, mice, n_others=0, **sizes):
    """Doses, the pair, and other common SNPs that are unlinked to it."""
    doses = unrelated(rng, mice, **sizes)
    first, *others, second = common_snps(rng, doses, 2 + n_others)
    return doses, (first, second), others


def clean(rng, planted, mice, binary):
    doses, pair, _ = _start(rng, mice)
    signal = epistasis(doses, pair, planted)
    return Drawn(study_of(doses, cases(rng, LOG_ODDS * signal) if binary else rng.normal(SIZE * signal)), pair)


def on_mice(rng, planted, mice, heritability=0.5, explained=0.025, pedigree=False, kind="", n_causal=500, **options):
    study, levels, _ = load_mice(mice)
    doses, n = study.genotypes.levels(slice(None)) % 3, study.genotypes.n_samples
    first, locus, second = common_snps(rng, doses, 3)
    genetic = standard(rng.normal(size=n_causal) @ levels[rng.choice(len(levels), n_causal, replace=False)])
    values = np.sqrt(heritability) * genetic + np.sqrt(1 - heritability) * rng.normal(size=n)
    signal = epistasis(doses, (first, second), planted * np.sqrt(explained / (1 - explained)))
    values += signal
    if kind == "messy":
        batch = pd.factorize(study.samples["fid"])[0] % 6 + 1
        values += rng.normal(size=7)[batch] + 0.7 * standard(doses[locus])
        values[rng.integers(n)] = -99
        study = replace(study, covariates=pd.DataFrame({"batch": batch}, dtype=float))
    strangers = study.samples.assign(fid=study.samples["iid"], father="0", mother="0")
    if not pedigree:
        study = replace(study, samples=strangers)
    trait = (
        survival(rng, 1.5 * values) if kind == "survival" else trait_of(values > 0.5 if kind == "binary" else values)
    )
    ideal = Drawn(
        replace(study, samples=strangers, trait=trait_of(rng.spawn(1)[0].normal(signal))), (first, second), GLM
    )
    return Drawn(replace(study, trait=trait), (first, second), options, ideal)


def plant_panel(rng, planted):
    """400 inbred lines. 1,000 SNPs are typed, and the trait comes from 300 that are not."""
    groups = drifted(rng, drifted(rng, rng.uniform(0.2, 0.5, 1300), 0.15, 4), 0.25, 10).reshape(1300, 40)
    doses = 2 * linked_alleles(rng, groups[:, np.arange(400) % 40])
    genetic, doses = standard(rng.normal(size=300) @ doses[1000:]), doses[:1000]
    pair = tuple(common_snps(rng, doses[::5], 2))
    values = 0.7**0.5 * genetic + rng.normal(epistasis(doses[::5], pair, 0.33 * planted), 0.3**0.5)
    return Drawn(study_of(doses, values, scanned=SNPS), pair)


def large_sibships(rng, planted):
    """Too many samples and SNPs for an exact fit. The trait comes from 200 SNPs that are not typed."""
    doses = sibships(rng, 3600, 5000)
    genetic, doses = standard(rng.normal(size=200) @ doses[3400:]), doses[:3400]
    pair = tuple(common_snps(rng, doses[::34], 2))
    values = 0.5**0.5 * genetic + rng.normal(epistasis(doses[::34], pair, 0.08 * planted), 0.5**0.5)
    return Drawn(study_of(doses, values, scanned=100), pair)


def _typed_twice(rng, doses):
    """The samples with a tenth of them again, and the doses with errors and missing calls."""
    samples = np.append(np.arange(doses.shape[1]), np.arange(doses.shape[1] // 10))
    doses, chance = doses[:, samples], rng.random((len(doses), len(samples)))
    return samples, np.where(chance < 0.01, 3, np.where(chance > 0.998, (doses + 1) % 3, doses))


def duplicates(rng, planted, mice):
    doses, pair, _ = _start(rng, mice)
    samples, twice = _typed_twice(rng, doses)
    return Drawn(study_of(twice, rng.normal(epistasis(doses, pair, SIZE * planted))[samples]), pair)


def hidden_populations(rng, planted, n_snps):
    population = (np.arange(SAMPLES) % 5 == 0) * 1
    doses = populations(rng, population, n_snps, ld=0)
    pair = tuple(common_snps(rng, doses, 2))
    return Drawn(study_of(doses, rng.normal(1.5 * population + epistasis(doses, pair, 0.23 * planted))), pair)


def one_ancestry(rng, planted, messy=False):
    population = np.arange(SAMPLES) % 2
    doses = populations(rng, population, SNPS)
    first, locus, second = common_snps(rng, doses, 3)
    effects = population * (0.5 + 0.8 * standard(doses[locus])) + epistasis(doses, (first, second), 0.23 * planted)
    if not messy:
        return Drawn(study_of(doses, rng.normal(effects)), (first, second), {"pcs": 2})
    samples, twice = _typed_twice(rng, doses)
    return Drawn(study_of(twice, cases(rng, 2.2 * effects - 0.5)[samples]), (first, second))


def covariate_by_snp(rng, planted, mice):
    doses, pair, (acting, correlated) = _start(rng, mice, 2)
    covariate = 0.15**0.5 * standard(doses[correlated]) + 0.85**0.5 * rng.normal(size=SAMPLES)
    effects = 0.4 * covariate * standard(doses[acting]) + epistasis(doses, pair, SIZE * planted)
    return Drawn(study_of(doses, rng.normal(effects), exposure=covariate), pair)


def x_locus(rng, planted, mice):
    """Males are coded 0 or 2, as a scan of X codes them, and their allele counts once."""
    doses, pair, _ = _start(rng, mice)
    male, on_x = np.arange(SAMPLES) % 2, np.arange(SNPS) >= SNPS - 31
    first, second = (linked_alleles(rng, np.full((31, SAMPLES), 0.4)) for _ in range(2))
    doses[on_x] = np.where(male, 2 * first, first + second)
    effects = 1.2 * doses[-1] / (1 + male) + epistasis(doses, pair, SIZE * planted)
    study = study_of(doses, rng.normal(effects), male=male)
    for snps in (study.snps, study.genome.snps):
        snps.loc[on_x, "chr"] = "X"
    return Drawn(study, pair)


def numbered_batches(rng, planted, mice):
    doses, pair, shifted = _start(rng, mice, 2)
    batch = rng.integers(1, 7, SAMPLES)
    doses[shifted] = rng.binomial(2, rng.uniform(0.05, 0.7, (2, 7))[:, batch])
    effects = rng.normal(size=7)[batch] + epistasis(doses, pair, SIZE * planted)
    return Drawn(study_of(doses, rng.normal(effects), batch=batch), pair)


def bad_plates(rng, planted, mice):
    doses, pair, drifting = _start(rng, mice, 5, n=4000)
    status = cases(rng, epistasis(doses, pair, LOG_ODDS / 2 * planted))
    on_plates = status & (rng.random(4000) < 0.1)
    doses[drifting] = np.where(on_plates & (rng.random((5, 4000)) < 0.9), 1, doses[drifting])
    return Drawn(study_of(doses, status), pair, {"top": 1000})  # the default, whose SNPs are searched for partners


def multiplied(rng, planted, mice, n, log_normal):
    doses, pair, loci = _start(rng, mice, 2, n=n, n_snps=38 if log_normal else SNPS)
    size = 0.12 if log_normal else 0.35
    log_mean = size * (standard(doses[loci[0]]) + standard(doses[loci[1]])) + epistasis(doses, pair, planted * size / 5)
    values = np.exp(rng.normal(log_mean, 0.5)) if log_normal else rng.poisson(8 * np.exp(log_mean))
    return Drawn(study_of(doses, values), pair)


def strains(rng, planted):
    lines = 2 * linked_alleles(rng, rng.uniform(0.3, 0.5, (SNPS, 1)) * np.ones(100))
    pair, strain = tuple(common_snps(rng, lines, 2)), np.arange(300) // 3
    values = rng.normal(rng.normal(epistasis(lines, pair, 0.8 * planted))[strain], 0.5)
    study = study_of(lines[:, strain], values)
    study.samples["fid"] = strain.astype(str).astype(object)
    means = values.reshape(-1, 3).mean(axis=1)
    return Drawn(study, pair, {}, Drawn(study_of(lines, means), pair, GLM))


def wild_value(rng, planted, mice):
    drawn = clean(rng, planted, mice, binary=False)
    values = np.append(-99, drawn.study.trait.outcome[1:])
    return Drawn(replace(drawn.study, trait=trait_of(values)), drawn.pair, {}, drawn._replace(options=GLM))


def log_normal(rng, planted, mice):
    drawn = clean(rng, planted, mice, binary=False)
    study = replace(drawn.study, trait=trait_of(np.exp(drawn.study.trait.outcome)))
    return Drawn(study, drawn.pair, {}, drawn._replace(options=GLM))


def few_cases(rng, planted, mice, effect):
    doses, pair, _ = _start(rng, mice, n=2000)
    age = rng.normal(size=2000)
    status = rng.random(2000) < expit(epistasis(doses, pair, 0.72 * planted) + effect * age - 3.2 - effect**2 / 2)
    return Drawn(study_of(doses, status, age=age), pair, {}, Drawn(study_of(doses, status), pair, GLM))


def strong_loci(rng, planted, mice):
    doses, pair, loci = _start(rng, mice, 3)
    values = (0.4 / 0.6) ** 0.5 * standard(doses[loci].sum(axis=0)) + rng.normal(epistasis(doses, pair, 0.23 * planted))
    study = study_of(doses, values)
    return Drawn(study, pair, {}, Drawn(study, pair, GLM | {"condition": [f"s{row}" for row in loci]}))


def proxies(rng, planted, mice):
    """The covariate is strong enough that the trait is scanned as residuals."""
    doses, pair, _ = _start(rng, mice, n=2000, n_snps=120)
    loci, age = rng.binomial(2, 0.35, (2, 2000)), rng.normal(size=2000)
    copies = loci.repeat(40, axis=0)
    doses = np.vstack([doses, np.where(rng.random(copies.shape) < 0.05, rng.binomial(2, 0.35, copies.shape), copies)])
    doses[[120, 160]] = loci
    status = cases(rng, 1.3 * loci.sum(axis=0) + 1.2 * age - 3.5 + epistasis(doses, pair, 0.45 * planted))
    study = study_of(doses, status, age=age)
    return Drawn(study, pair, {"top": 1000}, Drawn(study, pair, GLM | {"condition": ["s120", "s160"]}))


def scenarios(mice):
    def real(draw, **given):
        return partial(draw, mice=mice, **given)

    with_mice = [
        Scenario("Mice without a pedigree, h² 0.5", real(on_mice)),
        Scenario("Mice without a pedigree, h² 0.2", real(on_mice, heritability=0.2)),
        Scenario("Mice with a pedigree; the pair explains 2.5%", real(on_mice, pedigree=True), WITH_IDEAL),
        Scenario(
            "Mice with a pedigree; it explains 1.2%", real(on_mice, pedigree=True, explained=0.012), ("power", "ideal")
        ),
        Scenario("Mice with a pedigree, 10 additive loci", real(on_mice, pedigree=True, n_causal=10), share=0.5),
        Scenario("Mice, binary", real(on_mice, kind="binary", explained=0.04), share=0.5),
        Scenario(
            "Mice, binary, `--method boost`", real(on_mice, kind="binary", explained=0.05, method="boost"), share=0.5
        ),
        Scenario("Mice, survival", real(on_mice, kind="survival", explained=0.05), share=0.5),
        Scenario("Mice with numbered batches, a strong locus and -99", real(on_mice, kind="messy"), share=0.5),
    ]
    return [
        Scenario("Clean, continuous", real(clean, binary=False)),
        Scenario("Clean, binary", real(clean, binary=True)),
        *(with_mice if mice else ()),
        Scenario("5,000 samples in sibships of 40, fitted iteratively", large_sibships, share=0.25),
        Scenario("Inbred panel of 4 x 10 groups, h² 0.7", plant_panel),
        Scenario("Inbred strains, three animals each", strains, WITH_IDEAL),
        Scenario("A tenth of the samples present twice", real(duplicates)),
        Scenario("Two hidden populations, 60 SNPs", partial(hidden_populations, n_snps=60)),
        Scenario("Two hidden populations, 25 SNPs", partial(hidden_populations, n_snps=25)),
        Scenario("Two hidden populations, 12 SNPs", partial(hidden_populations, n_snps=12)),
        Scenario("A SNP acts in one ancestry; components are given", one_ancestry),
        Scenario("The same, binary, with duplicates and no components", partial(one_ancestry, messy=True)),
        Scenario("A covariate modifies one SNP and tracks another", real(covariate_by_snp)),
        Scenario("An X locus whose allele counts once in males", real(x_locus)),
        Scenario("Numbered batches shift the trait and two SNPs", real(numbered_batches)),
        Scenario("Five SNPs drift on a tenth of the cases' plates", real(bad_plates)),
        Scenario(
            "Two loci multiply a count", real(multiplied, n=2000, log_normal=False), share=0.5, true_on_its_scale=True
        ),
        Scenario(
            "Two loci, log-normal, 100,000 samples",
            real(multiplied, n=100_000, log_normal=True),
            share=0.1,
            true_on_its_scale=True,
        ),
        Scenario("One trait value of -99", real(wild_value), WITH_IDEAL),
        Scenario("A log-normal trait", real(log_normal), WITH_IDEAL),
        Scenario("5% cases and an irrelevant covariate", real(few_cases, effect=0), WITH_IDEAL),
        Scenario("5% cases and a strong covariate", real(few_cases, effect=1), WITH_IDEAL),
        Scenario("Three other SNPs explain 40%", real(strong_loci), WITH_IDEAL),
        Scenario("Binary, a covariate, two loci with 40 proxies each", real(proxies), WITH_IDEAL, 0.5),
    ]
