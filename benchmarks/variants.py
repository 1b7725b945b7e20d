"""CPU seconds of the MDR variants on one core, for a panel of 100 SNPs x 2,000 samples with 999 permutations.

    python -m benchmarks.variants [PERMUTATIONS] [NAME...]

With fewer permutations, their share of the time is scaled up to 999. `estimate` is what `--dry-run` says,
which allows a second for starting the command and writing its files.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import gpumdr

SURVIVAL, TRAITS = {"trait": "survival"}, {"trait": "continuous", "traits": 3}
CLASSES, TRIOS = {"trait": "continuous"}, {"samples": None, "families": 1000}
VARIANTS = {
    "rmdr": ({}, {"method": "rmdr"}),
    "ordmdr": (CLASSES, {"method": "ordmdr", "trait": "ordinal"}),
    "pdt": (TRIOS, {"method": "gmdr", "trios": True, "measure": "pdt"}),
    "phenomics": (TRIOS, {"method": "gmdr", "trios": True, "measure": "phenomics", "subgroup_name": "site"}),
    "brier": (SURVIVAL, {"method": "gmdr", "measure": "brier"}),
    "hotelling": (TRAITS, {"method": "qmdr", "measure": "hotelling", "combine": "pc1"}),
    "missing-level": ({}, {"method": "mdr", "missing_level": True}),
    "missing-level-gmdr": ({"trait": "continuous"}, {"method": "gmdr", "missing_level": True}),
    "missing-level-qmdr": ({"trait": "continuous"}, {"method": "qmdr", "missing_level": True}),
    "missing-level-rmdr": ({}, {"method": "rmdr", "missing_level": True}),
    "missing-level-ordmdr": (CLASSES, {"method": "ordmdr", "trait": "ordinal", "missing_level": True}),
    "missing-level-fisher": ({}, {"method": "mdr", "measure": "fisher", "missing_level": True}),
    "ten-levels": ({}, {"method": "mdr", "env_name": "site"}),
    "f-measure": ({}, {"method": "mdr", "measure": "f-measure"}),
    "fisher": ({}, {"method": "mdr", "measure": "fisher"}),
    "weighted-accuracy": ({}, {"method": "mdr", "measure": "weighted-balanced-accuracy"}),
    "nmi-transpose": ({}, {"method": "mdr", "measure": "nmi-transpose"}),
    "roc-distance": ({}, {"method": "mdr", "measure": "roc-distance"}),
    "balance": ({"case_fraction": 0.2}, {"method": "mdr", "measure": "classification-error", "balance": "over"}),
    "log-linear": ({}, {"method": "mdr", "labels": "log-linear"}),
    "consistency": ({}, {"method": "mdr", "test": "consistency"}),
    "explicit": ({}, {"method": "mdr", "correction": "explicit"}),
    "aggregate": ({}, {"method": "mdr", "folds": 0, "aggregate": True}),
    "cluster": ({}, {"collapse": "cluster"}),
    "best": ({}, {"method": "mdr", "collapse": "best"}),
}


def cpu_seconds(prefix, **options):
    started = time.process_time()
    gpumdr.scan(prefix, **options)
    return time.process_time() - started


def measure(name, n_permutations, folder):
    simulation, options = VARIANTS[name]
    prefix, options = folder / name, options | {"threads": 1, "backend": "cpu"}
    gpumdr.simulate(out=prefix, snps=100, missing=0.01, **{"samples": 2000} | simulation)
    if simulation in (SURVIVAL, TRAITS):
        columns = list(pd.read_csv(f"{prefix}.pheno", sep="\t"))[2:]
        options["pheno"] = f"{prefix}.pheno"
        options |= (
            {"pheno_name": "all"} if simulation is TRAITS else {"pheno_name": columns[0], "event_name": columns[1]}
        )
    if "collapse" in options:
        snps = pd.read_csv(f"{prefix}.bim", sep=r"\s+", header=None)[1]
        options["genes"] = folder / "genes.txt"
        options["genes"].write_text("".join(f"{snp} gene{row // 10}\n" for row, snp in enumerate(snps)))
    if "env_name" in options:
        status = pd.read_csv(f"{prefix}.pheno", sep="\t")["trait"].to_numpy()
        options["pheno"] = {"trait": status, "site": list("ABCDEFGHIJ" * 200)}
    if "subgroup_name" in options:
        options["pheno"], options["pheno_name"] = folder / "sites.tsv", "trait"
        people = pd.read_csv(f"{prefix}.pheno", sep="\t")
        people.assign(site=pd.factorize(people["FID"])[0] % 4).to_csv(options["pheno"], sep="\t", index=False)
    if simulation is CLASSES:
        options["pheno"] = pd.qcut(pd.read_csv(f"{prefix}.pheno", sep="\t")["trait"], 4, labels=False).to_numpy()
    few = 10
    cpu_seconds(prefix, permutations=few, **options)  # compiles
    start, more = (cpu_seconds(prefix, permutations=count, **options) for count in (few, n_permutations))
    seconds = start + (more - start) * (999 - few) / (n_permutations - few)
    return f"{name:20} {seconds:6.1f} s   estimate {gpumdr.scan(prefix, dry_run=True, **options).seconds:6.1f} s"


def main(n_permutations=999, *names):
    with tempfile.TemporaryDirectory() as folder:
        for name in names or VARIANTS:
            print(measure(name, int(n_permutations), Path(folder)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
