"""Read the chosen genotypes into bit planes, dropping SNPs and samples by the quality of their calls."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr.options.study import StudyOptions
from gpumdr.readers import limits
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.source import Doses, Indices, Stream
from gpumdr.resources import memory_budget
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits, words_for


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """Who is counted in the Hardy-Weinberg test of each SNP."""

    controls: Mask
    """[analysed sample]"""
    females: Mask
    on_x: Mask
    """[SNP of the input]: only females count."""
    haploid: Mask
    """[SNP of the input]: there is no test."""

    def p_values(self, snps: Indices, chunk: Genotypes) -> NDArray[np.float64]:
        from gpumdr.study.hardy_weinberg import exact_test

        counts = chunk.level_counts_among(pack_bits(self.controls))
        if (on_x := self.on_x[snps]).any():
            counts[on_x] = chunk.level_counts_among(pack_bits(self.controls & self.females))[on_x]
        return np.where(self.haploid[snps], 1.0, exact_test(counts))


def missing_shares(stream: Stream, snps: Indices, samples: Indices) -> NDArray[np.float64]:
    """[sample]: the share of these SNPs without a call."""
    missing = np.zeros(len(samples), np.int64)
    for _, doses in stream(snps, samples):
        missing += (doses == MISSING).sum(axis=0, dtype=np.int32)
    return missing / len(snps)


def _passing(snps: Indices, chunk: Genotypes, test: Equilibrium, options: StudyOptions, ledger: Ledger) -> Mask:
    counts, kept = chunk.level_counts, np.ones(len(snps), bool)
    called = chunk.n_samples - counts[:, MISSING]
    ledger.drop("snps", kept, called == 0, "without calls")
    ledger.drop("snps", kept, counts[:, :MISSING].max(axis=1) == called, "without variation")
    if options.geno is not None:
        ledger.drop("snps", kept, counts[:, MISSING] / chunk.n_samples > options.geno, "by --geno")
    if options.hwe is not None:
        ledger.drop("snps", kept, test.p_values(snps, chunk) < options.hwe, "by --hwe")
    if options.maf is not None:
        ledger.drop("snps", kept, chunk.minor_frequencies < options.maf, "by --maf")
    return kept


class Store:
    """Room for the scanned SNPs, filled chunk by chunk. Rows that are never written take no memory."""

    def __init__(self, n_rows: int, n_samples: int, options: StudyOptions) -> None:
        self.n_samples, self.size = n_samples, 0
        row_bytes, budget = 16 * words_for(n_samples), memory_budget(options.memory)
        self.refusal = limits.too_large(
            f"The genotypes of {n_rows:,} SNPs and {n_samples:,} samples",
            n_rows * row_bytes,
            budget,
            "scan fewer SNPs with --extract or --chr, for example a list pruned by PLINK",
        )
        # Filters may leave few enough SNPs, so then the job is refused only once the room is full.
        if n_rows * row_bytes > budget and (options.maf, options.geno, options.hwe) == (None, None, None):
            raise self.refusal
        self.planes = np.empty((min(n_rows, budget // row_bytes), 2, words_for(n_samples)), np.uint64)
        self.flipped = np.empty(len(self.planes), bool)

    def append(self, planes: NDArray[np.uint64], flipped: Mask) -> None:
        rows = slice(self.size, self.size + len(planes))
        if rows.stop > len(self.planes):
            raise self.refusal
        self.planes[rows], self.flipped[rows], self.size = planes, flipped, rows.stop

    def fill(
        self, chunks: Iterator[tuple[Indices, Doses]], test: Equilibrium, options: StudyOptions, ledger: Ledger
    ) -> Indices:
        """Append the SNPs that pass the filters, and say which did."""
        passed = []
        for snps, doses in chunks:
            chunk = Genotypes.from_doses(doses)
            kept = _passing(snps, chunk, test, options, ledger)
            self.append(chunk.planes[kept], chunk.flipped[kept])
            passed.append(snps[kept])
        return np.concatenate(passed)

    def keep(self, kept: Mask) -> None:
        """Close up the gaps in place, since a copy would double the peak memory."""
        rows, self.size = np.flatnonzero(kept), 0
        step = max(1, 2**18 // self.planes.shape[2])
        for start in range(0, len(rows), step):
            moved = rows[start : start + step]
            self.append(self.planes[moved], self.flipped[moved])

    def genotypes(self) -> Genotypes:
        return Genotypes(self.planes[: self.size], self.flipped[: self.size], self.n_samples)
