"""How often pairs of genes reach each level when no SNPs interact, on real linkage.

    python -m benchmarks.gene_pairs PLINK_PREFIX [--studies N] [--main-effect X]

Each study draws new genes, as runs of neighbouring SNPs, and a new trait to which three of them add.
"""

import argparse
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from gpumdr.confirm.gene_pairs import permutation_test
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.load import load_study
from gpumdr.study.model import Study, Trait

SIZES = (1, 1, 1, 10, 10, 10, 50, 50, 200, 200)
LEVELS = (0.05, 0.01, 0.001)
SCENARIOS = [(method, kind) for method in ("mbmdr", "regression") for kind in ("continuous", "binary")]


def one_study(source: Study, method: str, kind: str, given: argparse.Namespace, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(SIZES)
    gaps = np.sort(rng.integers(0, source.genotypes.n_snps - sizes.sum() + 1, len(sizes)))
    rows = np.arange(sizes.sum()) + gaps.repeat(sizes)
    genes = np.split(np.arange(len(rows)), sizes.cumsum()[:-1])
    genotypes = Genotypes.from_doses(source.genotypes.doses(rows))
    causes = genotypes.doses([rng.choice(gene) for gene in genes[:3]]).astype(float)
    causes = np.ma.masked_equal(causes, MISSING)
    effects = ((causes - causes.mean(axis=1)[:, None]) / causes.std(axis=1)[:, None]).filled(0).sum(axis=0)
    if kind == "continuous":
        outcome = np.sqrt(given.main_effect) * effects + rng.normal(size=len(effects))
    else:
        outcome = (2 * np.sqrt(given.main_effect) * effects + rng.logistic(size=len(effects)) > 0).astype(float)
    snps = source.snps.iloc[rows].reset_index(drop=True)
    study = replace(source, genotypes=genotypes, snps=snps, trait=Trait("y", kind, outcome))
    options = {"method": method, "permutations": given.permutations, "seed": seed, "null_model": given.null_model}
    job = Plan.of(study, ScanOptions.parse(threads=1, **options)).job
    pairs = list(combinations(range(len(genes)), 2))
    labels = [" x ".join(f"{size:>3}" for size in sorted(sizes[list(pair)])) for pair in pairs]
    p = [test.p for test in permutation_test(job, genes, pairs)]
    return pd.DataFrame({"scenario": f"{method}, {kind}", "study": seed, "SNPs": labels, "p": p})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("genotypes", type=Path)
    parser.add_argument("--studies", type=int, default=400, help="shared among the methods and kinds of trait")
    parser.add_argument("--permutations", type=int, default=99)
    parser.add_argument("--main-effect", type=float, default=0.02, help="each of the three SNPs' share of the variance")
    parser.add_argument("--null-model", default="auto")
    parser.add_argument("--samples", type=int, help="use only the first so many")
    given = parser.parse_args()
    n_samples = len(given.genotypes.with_suffix(".fam").read_text().splitlines())
    any_trait = np.random.default_rng(0).normal(size=n_samples)
    any_trait[given.samples or n_samples :] = np.nan
    source = load_study(given.genotypes, ScanOptions.parse(pheno=any_trait, maf=0.05))
    tests = pd.concat(
        one_study(source, *SCENARIOS[seed % len(SCENARIOS)], given, seed) for seed in range(given.studies)
    )
    reached = tests.assign(**{f"% at {level}": 100 * (tests["p"] <= level) for level in LEVELS}, everything="all")
    for by in ("SNPs", "scenario", "everything"):
        print(reached.groupby(by)[[f"% at {level}" for level in LEVELS]].mean().round(2), end="\n\n")
    failed = tests.groupby("study")["p"].agg(lambda p: p.min() * len(p) <= 0.05)
    print(f"Any adjusted p-value at or below 0.05: {failed.sum()} of {len(failed)} studies")


if __name__ == "__main__":
    main()
