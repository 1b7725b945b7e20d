"""Read the chosen genotypes into bit planes, dropping SNPs and samples by the quality of their calls."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.source import Doses, Indices, Stream
from gpumdr.resources import MIB, memory_budget
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits, words_for

_LARGEST_COPY = 2048 * MIB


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
    """Room for the scanned SNPs, filled chunk by chunk. Rows that are never written take no memory or disk.

    If they might take more than half of the job's memory, they go to a nameless temporary file.
    """

    def __init__(self, n_rows: int, n_samples: int, options: StudyOptions) -> None:
        self.n_samples, self.size, self._budget = n_samples, 0, memory_budget(options.memory)
        self._row_bytes, shape = 16 * words_for(n_samples), (n_rows, 2, words_for(n_samples))
        self._file: IO[bytes] | None = None
        self.flipped = np.empty(n_rows, bool)
        if n_rows * self._row_bytes <= self._budget // 2:
            self.planes = np.empty(shape, np.uint64)
            return
        with self._explained():
            self._file = tempfile.TemporaryFile(prefix="gpumdr-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self.planes = np.asarray(np.memmap(self._file, np.uint64, "w+", shape=shape))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"The genotypes of {len(self.flipped):,} SNPs and {self.n_samples:,} samples need up to "
                f"{-(-len(self.flipped) * self._row_bytes // MIB):,} MiB, which is over half of this job's memory, and "
                f"cannot be kept in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a folder with room, give "
                "the job more memory (see --memory), or scan fewer SNPs with --extract or --chr."
            ) from None

    def append(self, planes: NDArray[np.uint64], flipped: Mask) -> None:
        rows = slice(self.size, self.size + len(planes))
        if self._file:
            # Through the mapping, a full disk would kill the process instead of raising an error.
            with self._explained(), open(self._file.fileno(), "wb", closefd=False) as output:
                output.seek(rows.start * self._row_bytes)
                output.write(np.ascontiguousarray(planes).data)
        else:
            self.planes[rows] = planes
        self.flipped[rows], self.size = flipped, rows.stop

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
        roomy = self.size * self._row_bytes <= min(_LARGEST_COPY, self._budget // 4)
        return Genotypes(self.planes[: self.size], self.flipped[: self.size], self.n_samples, roomy, bool(self._file))
