"""The time and memory of the null model and the recheck.

    python -m benchmarks.calibration.speed fit [--samples 50000] [--snps 100000] [--threads 2] [--pcs 0]
    python -m benchmarks.calibration.speed recheck [--samples 50000] [--covariates 2] [--missing 0.01]
    python -m benchmarks.calibration.speed clean

`fit` reads a .bed of large sibships and fits `auto`. `recheck` judges 1,000 hits. `clean` compares `auto` with
`glm` on the standard study, where they give one result.
"""

from __future__ import annotations

import argparse
import logging
import resource
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

import gpumdr
from benchmarks.calibration.parts import cases, sibships, standard, study_of, survival
from benchmarks.cases import STANDARD
from gpumdr.analyses.findings import Findings
from gpumdr.confirm.linkage import Linkage
from gpumdr.confirm.recheck import Rechecker
from gpumdr.confirm.verdict import Judge
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.study.genotypes import MISSING
from gpumdr.study.load import load_study


@contextmanager
def timed(label):
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{label}: {time.process_time() - cpu:.2f} CPU s, {time.perf_counter() - wall:.2f} s, peak {peak:,.0f} MiB")


def write_sibships(prefix, n_samples, n_snps):
    """Half of the trait's variance is genetic. The pedigree is not listed."""
    rng, genetic = np.random.default_rng(0), np.zeros(n_samples)
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, n_snps, 100):
            size = min(100, n_snps - start)
            doses = sibships(rng, size, n_samples)
            genetic += rng.normal(size=5) @ doses[:5]
            codes = (3 - doses - (doses >> 1)).reshape(size, -1, 4)
            bed.write((codes[..., 0] | codes[..., 1] << 2 | codes[..., 2] << 4 | codes[..., 3] << 6).tobytes())
    values = rng.normal(standard(genetic))
    Path(f"{prefix}.fam").write_text("".join(f"{k} {k} 0 0 0 {value:.4f}\n" for k, value in enumerate(values)))
    Path(f"{prefix}.bim").write_text("".join(f"{1 + 22 * k // n_snps} s{k} 0 {k + 1} A G\n" for k in range(n_snps)))


def fit(arguments):
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with tempfile.TemporaryDirectory() as folder:
        write_sibships(prefix := Path(folder, "study"), arguments.samples, arguments.snps)
        options = ScanOptions.parse(threads=arguments.threads, pcs=arguments.pcs, shuffle="random")
        with timed("Reading"):
            study = load_study(prefix, options)
        with timed("Null model"):
            print(Plan.of(study, options).null.facts(study))


def recheck(arguments):
    """Two loci of 32 proxies each interact, among 500 other SNPs."""
    rng, n = np.random.default_rng(0), arguments.samples
    doses = (rng.random((2, 566, n), np.float32) < 0.3).sum(axis=0, dtype=np.uint8)
    for lead in (0, 300):
        doses[lead + 1 : lead + 32] = np.where(rng.random((31, n)) < 0.85, doses[lead], doses[lead + 1 : lead + 32])
    covariates = {f"c{k}": rng.normal(size=n) for k in range(arguments.covariates)}
    effects = 0.3 * ((doses[0] + doses[300]) % 2) + 0.2 * doses[[10, 310]].sum(axis=0) + 0.2 * sum(covariates.values())
    if arguments.missing:
        doses[rng.random(doses.shape, np.float32) < arguments.missing] = MISSING
    pairs = np.array([(a, b) for a in range(32) for b in range(300, 332)][: arguments.hits], np.int32)
    found = Findings(2, pairs, np.full(len(pairs), 100.0), 10**6, np.full(len(pairs), 0.001), 35.0)
    labels, unlinked = np.tile(list("LHLHLHLHL"), (len(pairs), 1)), np.zeros(len(pairs), bool)
    continuous = study_of(doses, rng.normal(effects), **covariates)
    studies = {
        "binary": study_of(doses, cases(rng, 2 * effects - 1.5), **covariates),
        "continuous": continuous,
        "skewed": study_of(doses, np.exp(continuous.trait.outcome), **covariates),
        "survival": replace(continuous, trait=survival(rng, effects)),
    }
    for kind in arguments.traits:
        study = studies[kind]
        plan = Plan.of(study, ScanOptions.parse(threads=1))
        judge = Judge(Rechecker(study, plan.null), 0.05, True, arguments.threads)
        with timed(f"{len(pairs):,} hits, {kind}"):
            judged = judge.judge(
                found, labels, Linkage(np.zeros(len(pairs)), unlinked, unlinked), plan.job.statistic.claim(2)
            )
        print({verdict: int(np.sum(judged.verdicts == verdict)) for verdict in set(judged.verdicts)})


def clean(arguments):
    for trait in ("binary", "continuous"):
        for seed, (model, timer) in enumerate([("auto", "warming up"), ("glm", "glm"), ("auto", "auto")]):
            study = gpumdr.simulate(**STANDARD, trait=trait, seed=seed)
            with timed(f"{trait}, planning with {timer}"):
                Plan.of(study, ScanOptions.parse(null_model=model, threads=1))
        with timed(f"{trait}, the whole scan"):
            gpumdr.scan(study, threads=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["fit", "recheck", "clean"])
    for name, default in {
        "samples": 50_000,
        "snps": 100_000,
        "threads": 1,
        "pcs": 0,
        "covariates": 2,
        "hits": 1000,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--missing", type=float, default=0, help="the share of calls, for `recheck`")
    parser.add_argument("--traits", nargs="+", default=["binary", "continuous", "skewed", "survival"])
    arguments = parser.parse_args()
    {"fit": fit, "recheck": recheck, "clean": clean}[arguments.part](arguments)


if __name__ == "__main__":
    main()
