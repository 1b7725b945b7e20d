"""Compare `--correction gamma` and `evd` with exact MaxT over null studies, for docs/corrections.md.

    python -m benchmarks.approximations [STUDIES]

A method's family-wise error in a study is the share of that study's exact permutation maxima above its threshold.
That has far less noise than counting the studies with a false hit. The exact maxima come from another seed.
"""

import sys

import numpy as np
import pandas as pd

import gpumdr
from benchmarks.publish import markdown

SCENARIOS = {
    "mbmdr, binary": ({}, {}),
    "mbmdr, continuous": ({"trait": "continuous"}, {}),
    "mbmdr, 30% cases": ({"case_fraction": 0.3}, {}),
    "mbmdr, 10% cases": ({"case_fraction": 0.1}, {}),
    "mbmdr, linked SNPs (D' 0.95)": ({"ld": 0.95}, {}),
    "mdr without folds": ({}, {"method": "mdr", "folds": 0}),
}
CORRECTIONS = {"gamma": {"permutations": 199}, "evd": {}}


def compare(simulation, options, n_studies):
    for seed in range(n_studies):
        study = gpumdr.simulate(snps=800, samples=1000, seed=seed, **simulation)
        exact = gpumdr.scan(study, top=100, seed=10_000 + seed, **options).summary
        for correction, settings in CORRECTIONS.items():
            if correction == "evd" or ("method" not in options and simulation.get("case_fraction") != 0.1):
                result = gpumdr.scan(study, top=100, seed=seed, correction=correction, **options, **settings)
                threshold = result.summary["threshold"]
                error = np.mean(np.array(exact["permutation_maxima"]) > threshold)
                yield {"correction": correction, "ratio": threshold / exact["threshold"], "error": error}


def main(n_studies=30):
    rows = []
    for name, (simulation, options) in SCENARIOS.items():
        for correction, runs in pd.DataFrame(compare(simulation, options, int(n_studies))).groupby("correction"):
            ratio = f"{runs['ratio'].mean():.3f} ({runs['ratio'].min():.2f} to {runs['ratio'].max():.2f})"
            rows.append([name, f"`{correction}`", ratio, f"{runs['error'].mean():.1%} ± {runs['error'].sem():.1%}"])
            print(*rows[-1], file=sys.stderr)
    print(
        markdown(pd.DataFrame(rows, columns=["Null study", "Correction", "Threshold over exact", "Family-wise error"]))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
