"""Products with the genomic relationship matrix, from genotypes at two bits a call. The matrix is never formed."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled
from gpumdr.nulls.lanczos import WIDTH
from gpumdr.nulls.markers import scales_of
from gpumdr.simd import aligned_empty, aligned_zeros, full, scratch, vectors
from gpumdr.study.genotypes import Genotypes

BLOCK = 2048
"""SNPs whose sums stay in the processor's cache. It also fixes the order of additions, whatever the threads."""

Lanes = NDArray[np.float32]


@compiled
def _pack(planes: NDArray[np.uint64], commonest: NDArray[np.uint8], codes: NDArray[np.uint8]) -> None:
    """A code holds four samples' low bits, then their high bits. A missing call becomes the SNP's `commonest`."""
    for word in range(-(-len(codes) // 16)):
        for snp in range(len(planes)):
            low, high = planes[snp, 0, word], planes[snp, 1, word]
            missing = low & high
            low ^= np.uint64(0) if commonest[snp] == 1 else missing
            high ^= np.uint64(0) if commonest[snp] == 2 else missing
            for group in range(min(16, len(codes) - 16 * word)):
                shift, nibble = np.uint64(4 * group), np.uint64(15)
                codes[16 * word + group, snp] = (low >> shift & nibble) | (high >> shift & nibble) << np.uint64(4)


@compiled
def _sum_over_samples(codes: NDArray[np.uint8], by_sample: Lanes, by_snp: Lanes) -> None:
    values, sums = vectors(by_sample), vectors(by_snp)
    subsets, table = scratch(np.float32, 16), scratch(np.float32, 256)
    for group in range(len(codes)):
        subsets[0] = full(np.float32(0))
        for sample in range(4):
            for earlier in range(1 << sample):
                subsets[(1 << sample) + earlier] = subsets[earlier] + values[4 * group + sample]
        for code in range(256):
            table[code] = subsets[code & 15] + (subsets[code >> 4] + subsets[code >> 4])
        for snp in range(codes.shape[1]):
            sums[snp] += table[np.intp(codes[group, snp])]


@compiled
def _sum_over_snps(codes: NDArray[np.uint8], by_snp: Lanes, by_sample: Lanes) -> None:
    values, sums = vectors(by_snp), vectors(by_sample)
    subsets, buckets = scratch(np.float32, 16), scratch(np.float32, 256)
    for group in range(len(codes)):
        for code in range(256):
            buckets[code] = subsets[code & 15] = full(np.float32(0))
        for snp in range(codes.shape[1]):
            buckets[np.intp(codes[group, snp])] += values[snp]
        for code in range(256):
            subsets[code & 15] += buckets[code]
            subsets[code >> 4] += buckets[code] + buckets[code]
        for sample in range(4):
            for subset in range(16):
                if subset >> sample & 1:
                    sums[4 * group + sample] += subsets[subset]


class PackedRelationships:
    """`K = Z'Z`, scaled to a mean diagonal of 1, for the standardised SNPs Z."""

    def __init__(self, genotypes: Genotypes, frequencies: Floats, n_threads: int) -> None:
        counts, self._n, self._n_threads = genotypes.level_counts, genotypes.n_samples, n_threads
        commonest = np.rint(2 * frequencies).astype(np.uint8)
        filled = counts[:, :3] + counts[:, 3:] * (commonest[:, None] == np.arange(3))
        variances = (filled * (np.arange(3) - filled @ np.arange(3)[:, None] / self._n) ** 2).sum(axis=1) / self._n
        weights = scales_of(frequencies) ** 2
        weights /= weights @ variances
        self._blocks = []
        for start in range(0, genotypes.n_snps, BLOCK):
            rows = slice(start, start + BLOCK)
            codes = np.empty((-(-self._n // 4), len(weights[rows])), np.uint8)
            _pack(genotypes.planes[rows], commonest[rows], codes)
            self._blocks.append((codes, weights[rows, None].astype(np.float32)))

    def __call__(self, columns: Floats) -> Floats:
        """K times [sample, `WIDTH`]. Centring both sides stands in for centring every SNP."""
        by_sample = aligned_zeros((4 * len(self._blocks[0][0]), WIDTH), np.float32)
        by_sample[: self._n] = columns - columns.mean(axis=0)

        def part(block: tuple[NDArray[np.uint8], Lanes]) -> Lanes:
            codes, weights = block
            by_snp, sums = aligned_zeros((len(weights), WIDTH), np.float32), aligned_empty(by_sample.shape, np.float32)
            _sum_over_samples(codes, by_sample, by_snp)
            by_snp *= weights
            sums.fill(0)
            _sum_over_snps(codes, by_snp, sums)
            return sums[: self._n]

        product = np.zeros(columns.shape)
        with ThreadPoolExecutor(self._n_threads) as pool:
            for sums in pool.map(part, self._blocks):
                product += sums
        return product - product.mean(axis=0)
