"""Genotypes as bit planes, two bits a call."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpumdr.readers.doses import MISSING

WORD_MULTIPLE = 8
"""Rows of bits are padded with zeros to whole 512-bit vectors."""


def words_for(n_samples: int) -> int:
    return -(-n_samples // (64 * WORD_MULTIPLE)) * WORD_MULTIPLE


def pack_bits(bits: NDArray) -> NDArray[np.uint64]:
    """Pack the last axis, so that sample i is bit i % 64 of word i // 64. Any non-zero value sets its bit."""
    packed = np.zeros((*bits.shape[:-1], 8 * words_for(bits.shape[-1])), np.uint8)
    packed[..., : -(-bits.shape[-1] // 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack_bits(words: NDArray[np.uint64], n_samples: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), -1, n_samples, bitorder="little")


def _count_levels(planes: NDArray[np.uint64], n_samples: int) -> NDArray[np.int64]:
    missing = np.bitwise_count(planes[:, 0] & planes[:, 1]).sum(axis=-1, dtype=np.int64)
    rare = np.bitwise_count(planes).sum(axis=-1, dtype=np.int64) - missing[:, None]
    return np.column_stack([n_samples - rare.sum(axis=1) - missing, rare, missing])


@dataclass(frozen=True, eq=False)
class Genotypes:
    """A call's *dose* counts allele 1; its *level* counts the minor allele.

    The engine works in levels. The planes are then sparse, and swapping alleles changes no arithmetic.
    """

    planes: NDArray[np.uint64]
    """[SNP, 2, word]: the low and the high bit of the level, so a missing call sets both."""
    flipped: NDArray[np.bool_]
    """[SNP]: allele 1 is the major allele, so the dose is 2 less the level."""
    n_samples: int
    roomy: bool = True
    """Whether a backend may keep a second copy of them all."""
    on_disk: bool = False
    """The planes are a mapped file, of which the system keeps in memory what it can."""

    @classmethod
    def from_doses(cls, doses: NDArray[np.integer]) -> Genotypes:
        """Pack [SNP, sample] values 0, 1, 2 and `MISSING`."""
        planes = np.stack([pack_bits(doses & 1), pack_bits(doses & 2)], axis=1)
        n_samples = doses.shape[1]
        counts = _count_levels(planes, n_samples)
        flipped = counts[:, 2] > counts[:, 0]
        # Flipping swaps levels 0 and 2: the high bit changes wherever the low bit is clear.
        planes[flipped, 1] ^= ~planes[flipped, 0] & pack_bits(np.ones(n_samples, bool))
        return cls(planes, flipped, n_samples)

    @property
    def n_snps(self) -> int:
        return len(self.planes)

    @cached_property
    def level_counts(self) -> NDArray[np.int64]:
        """[SNP, 4]: the samples at levels 0, 1, 2 and `MISSING`."""
        return np.concatenate([_count_levels(chunk, self.n_samples) for chunk in self._chunks()])

    def _chunks(self) -> list[NDArray[np.uint64]]:
        step = max(1, 2**20 // self.planes.shape[2])
        return [self.planes[start : start + step] for start in range(0, max(1, self.n_snps), step)]

    @property
    def minor_frequencies(self) -> NDArray[np.float64]:
        """[SNP]: among its calls. 0 if it has none."""
        counts = self.level_counts
        return (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(1, 2 * counts[:, :MISSING].sum(axis=1))

    def level_counts_among(self, members: NDArray[np.uint64]) -> NDArray[np.int64]:
        """`level_counts` over the samples whose bits are set."""
        n_members = int(np.bitwise_count(members).sum())
        return np.concatenate([_count_levels(chunk & members, n_members) for chunk in self._chunks()])

    def levels(self, snps: ArrayLike | slice) -> NDArray[np.uint8]:
        """[..., sample]: copies of the minor allele, or `MISSING`."""
        bits = unpack_bits(self.planes[snps if isinstance(snps, slice) else np.asarray(snps)], self.n_samples)
        return bits[..., 0, :] + 2 * bits[..., 1, :]

    def doses(self, snps: ArrayLike | slice) -> NDArray[np.uint8]:
        """[..., sample]: copies of allele 1, or `MISSING`."""
        levels = self.levels(snps)
        flipped = self.flipped[snps if isinstance(snps, slice) else np.asarray(snps)]
        return np.where(flipped[..., None] & (levels != MISSING), 2 - levels, levels)
