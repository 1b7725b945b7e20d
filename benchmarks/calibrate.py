"""How often a default scan calls an interaction, in simulated studies whose truth is known.

    python benchmarks/calibrate.py --studies 1000 --mice FOLDER

It prints the table of docs/verdict.md, and fails if a null scenario exceeds 5% by more than sampling error.
"""

from __future__ import annotations

import argparse
import logging
import sys
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import binomtest

import gpumdr
from gpumdr.options.scan import ScanOptions
from gpumdr.study.load import load_study
from gpumdr.study.model import Study, Trait

SAMPLES, SNPS, PERMUTATIONS, LEVEL = 1000, 10, 199, 0.05

Scan = tuple[Any, dict[str, Any]]
"""The input of `gpumdr.scan`, and its options."""


class Scenario(NamedTuple):
    truth: str
    draw: Callable[[Generator], Scan]
    null: bool = True
    share: float = 1.0
    """Of `--studies`, for a scenario that is slow."""


def genotypes(rng: Generator, low: float = 0.2, high: float = 0.5, n: int = SAMPLES) -> np.ndarray:
    return rng.binomial(2, rng.uniform(low, high, SNPS), (n, SNPS))


def cases(rng: Generator, log_odds: Any, n: int = SAMPLES) -> np.ndarray:
    return (rng.random(n) < expit(log_odds)).astype(int)


def two_main_effects(doses: np.ndarray, size: float) -> np.ndarray:
    total = doses[:, 0] + doses[:, 1]
    return size * (total - total.mean())


def no_effect(rng: Generator, **options: Any) -> Scan:
    return genotypes(rng), {"pheno": cases(rng, 0), **options}


def unequal_variance(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": rng.normal(0, 1 + 0.5 * doses[:, 0])}


def skewed(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": np.exp(0.4 * doses[:, 0] + rng.normal(0, 0.7, SAMPLES))}


def confounder(rng: Generator) -> Scan:
    doses, driver = genotypes(rng), rng.normal(size=SAMPLES)
    doses[:, :2] = rng.binomial(2, expit(driver - 0.7)[:, None], (SAMPLES, 2))
    return doses, {"pheno": cases(rng, 1.5 * driver - 1), "covar": pd.DataFrame({"driver": driver})}


def rare_alleles(rng: Generator) -> Scan:
    doses = genotypes(rng, 0.01, 0.1)
    return doses, {"pheno": cases(rng, two_main_effects(doses, 1))}


def few_cases(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": cases(rng, two_main_effects(doses, 0.5) - 3.05)}


def survival(rng: Generator) -> Scan:
    doses = genotypes(rng)
    times, censoring = rng.exponential(np.exp(-two_main_effects(doses, 1.2))), rng.exponential(2, SAMPLES)
    trait = pd.DataFrame({"time": np.minimum(times, censoring), "event": (times <= censoring).astype(int)})
    return doses, {"pheno": trait, "trait": "survival", "pheno_name": "time", "event_name": "event"}


def binary_with_covariates(rng: Generator) -> Scan:
    doses = genotypes(rng)
    covariates = pd.DataFrame({"age": rng.normal(size=SAMPLES), "sex": rng.integers(0, 2, SAMPLES)})
    log_odds = two_main_effects(doses, 1.2) + covariates.to_numpy() @ [0.5, 0.5] - 2
    return doses, {"pheno": cases(rng, log_odds), "covar": covariates}


def ranked(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": two_main_effects(doses, 2) + rng.normal(size=SAMPLES), "transform": "rank"}


def two_populations(rng: Generator) -> Scan:
    """Balding and Nichols's model at Fst 0.1, with components from 1,000 SNPs that are not scanned."""
    population, ancestral = np.arange(SAMPLES) % 2, rng.uniform(0.2, 0.8, SNPS + 1000)
    frequencies = rng.beta(9 * ancestral, 9 * (1 - ancestral), (2, len(ancestral)))[population]
    doses = (rng.random((2, *frequencies.shape)) < frequencies).sum(axis=0)
    centred = doses[:, SNPS:] - doses[:, SNPS:].mean(axis=0)
    components = rng.normal(size=(SAMPLES, 2))
    for _ in range(8):
        components = np.linalg.qr(centred @ (centred.T @ components))[0]
    covariates = pd.DataFrame(components, columns=["PC1", "PC2"])
    return doses[:, :SNPS], {"pheno": cases(rng, 2.0 * population - 1.5), "covar": covariates}


def strong_pair_in_triples(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": cases(rng, doses[:, :2].sum(axis=1) % 2 - 0.5), "order": 3}


def interaction(rng: Generator) -> Scan:
    doses = genotypes(rng)
    return doses, {"pheno": cases(rng, 0.55 * (doses[:, :2].sum(axis=1) % 2 - 0.5))}


def recessive(rng: Generator, binary: bool) -> Scan:
    """Only the 20 to 40 samples that are homozygous at both SNPs are affected."""
    carriers = np.zeros(SAMPLES, bool)
    while not 20 <= carriers.sum() <= 40:
        doses = genotypes(rng, 0.35, 0.47)
        carriers = (doses[:, :2] == 2).all(axis=1)
    trait = cases(rng, 3.0 * carriers - 1) if binary else 1.3 * carriers + rng.normal(size=SAMPLES)
    return doses, {"pheno": trait}


@cache
def load_mice(folder: Path) -> tuple[Study, Study]:
    """All SNPs, and the pruned ones of three chromosomes. The trait file only selects the samples."""
    given = {"pheno": folder / "additive_only_rs3692459.pheno"}
    pruned = given | {"extract": folder / "pruned_snps.txt", "chr": "17-19"}
    everything, scanned = (
        load_study(folder / "mouse_hs1940", ScanOptions.parse(**options)) for options in (given, pruned)
    )
    return everything, scanned


def polygenic_mice(rng: Generator, folder: Path, n_causal: int) -> Scan:
    """Random SNPs of the whole genome add up to half of the variance."""
    everything, scanned = load_mice(folder)
    causal = everything.genotypes.levels(rng.choice(everything.genotypes.n_snps, n_causal, replace=False))
    genetic = rng.normal(size=n_causal) @ (causal % 3)
    values = genetic / genetic.std() + rng.normal(size=len(genetic))
    return replace(scanned, trait=Trait("polygenic", "continuous", values)), {}


def scenarios(mice: Path | None) -> list[Scenario]:
    on_mice = [
        Scenario(f"Mice, additive trait of {n} SNPs", partial(polygenic_mice, folder=mice, n_causal=n), share=0.2)
        for n in (500, 10)
        if mice
    ]
    return [
        Scenario("No effect", no_effect),
        Scenario("No effect, `--method boost`", partial(no_effect, method="boost")),
        Scenario("The trait's variance depends on one SNP", unequal_variance),
        Scenario("Skewed trait with one main effect", skewed),
        Scenario("Binary trait; a covariate drives it and two SNPs", confounder),
        Scenario("Rare alleles (1-10%), two main effects", rare_alleles),
        Scenario("5% cases, two main effects", few_cases),
        Scenario("Survival, two strong main effects", survival),
        Scenario("Binary trait with covariates, two strong main effects", binary_with_covariates),
        Scenario("Two strong main effects, `--transform rank`", ranked),
        Scenario("Two populations, with principal components", two_populations),
        Scenario("Triples, where only a pair interacts", strong_pair_in_triples, share=0.5),
        *on_mice,
        Scenario("A true interaction", interaction, null=False, share=0.5),
        Scenario("Recessive interaction, continuous", partial(recessive, binary=False), False, 0.5),
        Scenario("Recessive interaction, binary", partial(recessive, binary=True), False, 0.5),
    ]


def outcomes(scenario: Scenario, n_studies: int, seed: int) -> np.ndarray:
    """The studies in which a model passes MaxT, passes the recheck too, and is `significant`."""
    totals = np.zeros(3, int)
    for study in range(n_studies):
        rng = np.random.default_rng([seed, zlib.crc32(scenario.truth.encode()), study])
        source, options = scenario.draw(rng)
        run = {"permutations": PERMUTATIONS, "seed": int(rng.integers(2**31)), "threads": 1}
        models = gpumdr.scan(source, **options, **run).models
        if not scenario.null:
            models = models[(models["snp1"] == "snp1") & (models["snp2"] == "snp2")]
        found = set(models["verdict"]) - {"not_significant"}
        totals += [bool(found), bool(found - {"unconfirmed"}), "significant" in found]
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=1000, help="for each scenario")
    parser.add_argument("--mice", type=Path, help="the mouse folder of the public test data")
    parser.add_argument("--only", default="", help="only scenarios whose name holds this text")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("gpumdr").setLevel(logging.ERROR)

    print("| Truth | Studies | Passes MaxT | Also the recheck | `significant` | Its 95% interval |")
    print("|---|--:|--:|--:|--:|--:|")
    too_high = []
    for scenario in scenarios(arguments.mice):
        if arguments.only.lower() not in scenario.truth.lower():
            continue
        n_studies = max(1, round(arguments.studies * scenario.share))
        totals = outcomes(scenario, n_studies, arguments.seed)
        test = binomtest(int(totals[-1]), n_studies)
        low, high = test.proportion_ci()
        shares = " | ".join(f"{total / n_studies:.1%}" for total in totals)
        truth = scenario.truth + ("" if scenario.null else " (power)")
        print(f"| {truth} | {n_studies:,} | {shares} | {100 * low:.1f}-{high:.1%} |", flush=True)
        if scenario.null and low > LEVEL:
            too_high.append(scenario.truth)
    if too_high:
        sys.exit(f"Above {LEVEL:.0%}: " + "; ".join(too_high))


if __name__ == "__main__":
    main()
