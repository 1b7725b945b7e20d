"""What the report's QQ and Manhattan plots need of a scan, thinned so that a genome adds little to its record."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from gpumdr import streams
from gpumdr.analyses.correction import Rescorer
from gpumdr.arrays import Floats

COLUMNS = 300
ROW_HEIGHT = 0.25
"""In -log10 p. A mark of the Manhattan plot is about one column wide and one row high."""
MOST_ROWS = 40
MOST_CHROMOSOMES = 100
"""The SNPs of an assembly's smaller pieces are drawn with the unplaced ones."""

QQ_PERMUTATIONS = 9
"""Their range then holds a tenth one four times in five."""
QQ_POINTS = 50
FEWEST_PAIRS = 100
"""A smaller scan gets no QQ plot."""


def single_snp_points(snps: pd.DataFrame, chi_squares: Floats) -> list[dict[str, Any]]:
    """For each chromosome, the strongest SNP of each spot of the plot. `x` is the position, or else the index."""
    heights, positions = (
        np.abs(np.log(2) + log_ndtr(-np.sqrt(chi_squares))) / np.log(10),
        snps["pos"].to_numpy(np.int64),
    )
    row_height = max(ROW_HEIGHT, heights.max(initial=0) / MOST_ROWS)
    codes, found = pd.factorize(snps["chr"])
    names = [*found, "0"]
    largest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_CHROMOSOMES]
    placed = (positions > 0) & np.isin(codes, [code for code in largest if names[code] != "0"])
    codes, x = np.where(placed, codes, len(found)), np.where(placed, positions, np.cumsum(~placed))
    # Columns hold equal numbers of SNPs, so that a few SNPs are all kept however they cluster.
    column = np.empty(len(x), np.int64)
    column[np.argsort((codes.astype(np.int64) << 36) + x, kind="stable")] = (
        np.arange(len(x)) * COLUMNS // max(len(x), 1)
    )
    spots, distinct = pd.factorize((codes * COLUMNS + column) * (MOST_ROWS + 1) + (heights / row_height).astype(int))
    tops = np.zeros(len(distinct))
    np.maximum.at(tops, spots, heights)
    kept = np.flatnonzero(heights == tops[spots])
    kept = kept[np.unique(spots[kept], return_index=True)[1]]
    if len(x) <= 5 * COLUMNS:
        kept = np.arange(len(x))
    points = pd.DataFrame({"code": codes[kept], "x": x[kept], "y": heights[kept].round(2), "row": kept})
    return [
        {
            "chr": names[code],
            "best": snps["id"].iloc[its["row"][its["y"].idxmax()]],
            "x": its["x"].tolist(),
            "minus_log10_p": its["y"].tolist(),
        }
        for code, its in points.sort_values(["code", "x"]).groupby("code")
    ]


def _sample_size(n_scanned: int, n_samples: int) -> int:
    """Counting a table afresh is slow beside a screen. This keeps the sample to a few hundredths of the scan."""
    return int(min(np.clip(n_scanned // 500_000, 1000, 10_000), max(300, 10**8 // n_samples)))


def pair_quantiles(rescorer: Rescorer) -> dict[str, Any] | None:
    """Upper quantiles of a random sample of the scan's pairs, as observed and under the first permutations."""
    worker, job = rescorer.worker, rescorer.worker.job
    if not job.exhaustive or job.stand_ins or 2 not in job.orders or job.permutations.count < QQ_PERMUTATIONS:
        return None
    if job.n_combinations(2) < FEWEST_PAIRS:
        return None
    size = _sample_size(job.n_combinations(2) * job.permutations.count, job.genotypes.n_samples)
    drawn = np.sort(job.scan_order[job.random_positions(2, 10 * size, streams.qq_sample(job.seed))], axis=1)
    pairs = drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:size]]

    observed = worker.score(worker.traits(None), pairs, np.zeros(len(pairs), np.int32))[:, 0]
    scored = [entries.scores[:, 0] for _, entries in rescorer.permuted(range(QQ_PERMUTATIONS), pairs)]
    permuted = np.concatenate(scored).reshape(len(pairs), QQ_PERMUTATIONS)
    ranks = np.unique(np.geomspace(1, len(pairs), QQ_POINTS).round().astype(int))
    by_permutation = np.sort(permuted, axis=0)[-ranks]
    pooled = np.sort(permuted, axis=None)[QQ_PERMUTATIONS // 2 - QQ_PERMUTATIONS * ranks]
    curves = {
        "observed": np.sort(observed)[-ranks],
        "expected": pooled,
        "low": by_permutation.min(axis=1),
        "high": by_permutation.max(axis=1),
    }
    rounded = {name: [float(f"{value:.5g}") for value in values] for name, values in curves.items()}
    return {"pairs": len(pairs), "permutations": QQ_PERMUTATIONS, "ranks": ranks.tolist(), **rounded}
