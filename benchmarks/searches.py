"""CPU time of one run of each search on one core, for 1,000 SNPs without any effect and the default budget.

    python -m benchmarks.searches [SEARCH,ORDER,SAMPLES ...]

Each permutation is one run, and the table gives their median.
"""

import sys
import time

import numpy as np

import gpumdr

METHODS = {"gibbs": "beam", "grow": "rule"}
RUNS = [
    *(
        f"{search},{order},{samples}"
        for search in ("ants", "cuckoo", "gibbs")
        for order in (2, 4)
        for samples in (400, 4000)
    ),
    "grow,3,400",
    "grow,3,4000",
]


def measure(search, order, n_samples):
    study, marks = gpumdr.simulate(snps=1000, samples=int(n_samples), seed=1), []
    options = {"search": search, "method": METHODS.get(search, "mbmdr"), "order": int(order), "top": 5, "threads": 1}
    n_runs = 1 if search == "grow" else 3
    result = gpumdr.scan(study, permutations=n_runs, progress=lambda *_: marks.append(time.process_time()), **options)
    seconds = np.median(np.diff(marks[: n_runs + 1]))
    return (
        f"{search:7} order {order} {n_samples:>5} samples {seconds:7.3f} s {result.summary['combinations']:>10,} tried"
    )


if __name__ == "__main__":
    for run in sys.argv[1:] or RUNS:
        print(measure(*run.split(",")), flush=True)
