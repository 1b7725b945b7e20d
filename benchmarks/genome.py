"""Scan 100,000 SNPs x 5,000 samples with covariates and 999 permutations, and look for the planted pair.

python -m benchmarks.genome FOLDER                 all of it; the same command resumes
python -m benchmarks.genome FOLDER --shard 3/32    one part, on any machine
python -m benchmarks.genome FOLDER --merge         join the parts
python -m benchmarks.genome FOLDER --dry-run       only estimate the time
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

import gpumdr
from benchmarks import studies

STUDY = {"samples": 5000, "trait": "continuous", "covariates": True, "model": "xor", "heritability": 0.02}
"""The pair's statistic is then about 90, and chance reaches about 50 among so many pairs."""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--snps", type=int, default=100_000)
    parser.add_argument("--threads", type=int)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--shard")
    part.add_argument("--merge", action="store_true")
    part.add_argument("--dry-run", action="store_true")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    source, options = studies.prepare(arguments.folder, STUDY | {"snps": arguments.snps})
    out = arguments.folder / "genome"
    if arguments.merge:
        result = gpumdr.merge([out], out=out)
    else:
        part = {"threads": arguments.threads, "shard": arguments.shard, "dry_run": arguments.dry_run}
        result = gpumdr.scan(source, out=out, **part, **options)
    if arguments.shard or arguments.dry_run:
        print(result)
        return
    planted = pd.read_csv(Path(source).with_suffix(".truth.tsv"), sep="\t").loc[0, ["snp1", "snp2"]]
    best, timings = result.models.iloc[0], result.summary["timings"]
    print(f"{result.summary['combinations']:,} pairs x {result.summary['permutations']} permutations")
    print(", ".join(f"{stage} {seconds:,.0f} s" for stage, seconds in timings.items()))
    print(f"Best: {best['snp1']} and {best['snp2']}, p = {best['p_adjusted']}. Planted: {' and '.join(planted)}.")
    if {best["snp1"], best["snp2"]} != set(planted) or best["p_adjusted"] > 0.05:
        sys.exit("The planted pair was not found.")


if __name__ == "__main__":
    main()
