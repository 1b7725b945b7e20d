"""ReliefF (Kononenko et al. 1997) ranks the SNPs; the best of them are then combined exhaustively."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.search.archive import Archive
from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled, popcount
from gpumdr.readers.limits import too_large
from gpumdr.resources import memory_budget
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits, unpack_bits, words_for

MAX_SAMPLES = 20_000
MAX_NEIGHBOURS = 100

_CHUNK_WORDS = 8
_CHUNK_SNPS = 64 * _CHUNK_WORDS
_BLOCK_SAMPLES = 64


@compiled
def _distances(planes: NDArray[np.uint64], start: int, n_snps: int, out: Floats) -> None:
    """The share of jointly called SNPs at which samples differ, from those at `start` to all."""
    for other in range(len(planes)):
        low, high = planes[other, 0], planes[other, 1]
        for row in range(len(out)):
            own_low, own_high = planes[start + row, 0], planes[start + row, 1]
            differ = lost = 0
            for word in range(len(low)):
                missing = (low[word] & high[word]) | (own_low[word] & own_high[word])
                differ += popcount(((low[word] ^ own_low[word]) | (high[word] ^ own_high[word])) & ~missing)
                lost += popcount(missing)
            out[row, other] = differ / (n_snps - lost) if lost < n_snps else 1.0


@compiled
def _choose(
    nearest: NDArray[np.uint16], values: Floats, spread: float, chosen: NDArray[np.uint16]
) -> NDArray[np.int64]:
    """Fill chosen[sample, hit or miss] with the nearest of each kind, and return how many there are."""
    counts = np.zeros((len(values), 2), np.int64)
    wanted = chosen.shape[2]
    for sample in range(len(values)):
        for other in nearest[sample]:
            kind = int(abs(values[sample] - values[other]) >= spread)
            if counts[sample, kind] < wanted:
                chosen[sample, kind, counts[sample, kind]] = other
                counts[sample, kind] += 1
            elif counts[sample, 1 - kind] == wanted:
                break
    return counts


@compiled
def _weigh(levels: NDArray[np.uint8], chosen: NDArray[np.uint16], counts: NDArray[np.int64]) -> Floats:
    """Sum over samples: how often a SNP differs among the misses, less how often among the hits."""
    n_snps = levels.shape[1]
    weights = np.zeros(n_snps)
    same, called = np.empty(n_snps, np.uint8), np.empty(n_snps, np.uint8)
    for sample in range(len(levels)):
        own = levels[sample]
        for kind in range(2):
            same[:] = called[:] = 0
            for place in range(counts[sample, kind]):
                other = levels[chosen[sample, kind, place]]
                for snp in range(n_snps):
                    same[snp] += other[snp] == own[snp]
                    called[snp] += other[snp] != MISSING
            for snp in range(n_snps):
                share = (float(called[snp]) - float(same[snp])) / max(float(called[snp]), 1.0)
                weights[snp] += (2 * kind - 1) * share * (own[snp] != MISSING)
    return weights


def _refuse_too_large(n_samples: int, memory_mib: int | None) -> None:
    way_out = "use --search ants or cuckoo, or fewer samples with --keep"
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"--search relief ranks every sample by its distance from every other, so it takes at most "
            f"{MAX_SAMPLES:,} samples. This study has {n_samples:,}: {way_out}."
        )
    if (needed := 2 * n_samples**2) > (budget := memory_budget(memory_mib)):
        raise too_large("ReliefF's lists of nearest samples", needed, budget, way_out)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The part of ReliefF that depends on genotypes alone, and so serves every permutation."""

    planes: NDArray[np.uint64]
    """[sample, 2, word]: the genotypes transposed."""
    n_snps: int
    nearest: NDArray[np.uint16]
    """[sample, rank]: nearest first, ties in file order, and the sample itself last, as in skrebate."""

    @classmethod
    def of(cls, genotypes: Genotypes, memory_mib: int | None = None) -> Neighbourhood:
        n_samples, n_snps = genotypes.n_samples, genotypes.n_snps
        _refuse_too_large(n_samples, memory_mib)
        planes = np.empty((n_samples, 2, words_for(n_snps)), np.uint64)
        for word in range(0, planes.shape[2], _CHUNK_WORDS):
            bits = unpack_bits(genotypes.planes[64 * word : 64 * word + _CHUNK_SNPS], n_samples)
            planes[..., word : word + _CHUNK_WORDS] = pack_bits(np.ascontiguousarray(bits.T))
        nearest = np.empty((n_samples, n_samples), np.uint16)
        samples = np.arange(n_samples)
        for start in range(0, n_samples, _BLOCK_SAMPLES):
            rows = samples[start : start + _BLOCK_SAMPLES]
            distances = np.empty((len(rows), n_samples))
            _distances(planes, start, n_snps, distances)
            distances[rows - start, rows] = 2
            # With the sample's number in the low 15 bits, a plain sort is stable, and faster than argsort.
            keys = (distances * 2.0**46).astype(np.int64) << 15 | samples
            keys.sort(axis=1)
            nearest[rows] = keys & (2**15 - 1)
        return cls(planes, n_snps, nearest)

    def weights(self, values: Floats, n_neighbours: int) -> Floats:
        """[SNP]. Samples are hits when their values differ by less than one standard deviation."""
        n_samples = len(self.planes)
        chosen = np.empty((n_samples, 2, n_neighbours), np.uint16)
        counts = _choose(self.nearest, np.ascontiguousarray(values, float), values.std(ddof=1), chosen)
        parts = []
        for word in range(0, self.planes.shape[2], _CHUNK_WORDS):
            bits = unpack_bits(self.planes[..., word : word + _CHUNK_WORDS], _CHUNK_SNPS)
            parts.append(_weigh(bits[:, 0] + 2 * bits[:, 1], chosen, counts))
        return np.concatenate(parts)[: self.n_snps] / n_samples


def search(neighbourhood: Neighbourhood, archive: Archive, values: Floats, _rng: np.random.Generator) -> None:
    weights = neighbourhood.weights(values, min(MAX_NEIGHBOURS, -(-len(values) // 10)))
    archive.exhaust(archive.shortlist(weights, archive.spare))
    archive.climb(weights, 1)
