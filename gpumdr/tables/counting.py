"""Exact tables of chosen entries, counted on the host."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr.jit import compiled, inlined
from gpumdr.simd import BYTES, Vectors, aligned_empty, as_mask, bit_count, full, sum_of_lanes, vectors, where
from gpumdr.study.genotypes import WORD_MULTIPLE, Genotypes, pack_bits, words_for
from gpumdr.tables.coding import Coding, Tables

Words = NDArray[np.uint64]


_FIELD = 21
"""Bits for one count, which the limit on samples ensures is enough. Three share a word."""


@dataclass(frozen=True, eq=False)
class CodingBatch:
    """Each resample is the coding under one permutation."""

    coding: Coding
    planes: Words
    """[resample, plane, word]: first the members of each of `coding.classes`."""
    sources: NDArray[np.int32]
    """[resample, sample]: whose value each sample has. Without values it has no resamples."""

    @staticmethod
    def of(coding: Coding, permutations: Iterable[NDArray[np.integer]], n_resamples: int) -> CodingBatch:
        no_bits = np.empty((0, len(coding.category)), bool)
        return CodingBatch(coding, *permute_planes(coding, no_bits, permutations, n_resamples))

    @property
    def n_resamples(self) -> int:
        return len(self.planes)


def bytes_per_resample(coding: Coding) -> int:
    n_samples = len(coding.category)
    return 8 * coding.n_classes * words_for(n_samples) + (0 if coding.values is None else 4 * n_samples)


def permute_planes(
    coding: Coding, bits: NDArray[np.bool_], permutations: Iterable[NDArray[np.integer]], n_resamples: int
) -> tuple[Words, NDArray[np.int32]]:
    """The planes and sources of a batch, with the [plane, sample] `bits` after the classes' planes.

    Under a permutation, sample i gets the trait of sample `permutation[i]`.
    """
    bits = np.concatenate([coding.classes == np.arange(coding.n_classes)[:, None], bits])
    planes = np.empty((n_resamples, len(bits), words_for(bits.shape[1])), np.uint64)
    sources = np.empty((0 if coding.values is None else n_resamples, bits.shape[1]), np.int32)
    for resample, permutation in zip(range(n_resamples), permutations, strict=True):
        planes[resample] = pack_bits(bits.take(permutation, axis=1) if len(bits) > 1 else bits)
        if len(sources):
            sources[resample] = permutation
    return planes, sources


def observed_tables(genotypes: Genotypes, coding: Coding, combinations: NDArray[np.int32]) -> Tables:
    observed = CodingBatch.of(coding, [np.arange(genotypes.n_samples)], 1)
    return recount(genotypes, observed, combinations, np.zeros(len(combinations), np.int32))


def recount(
    genotypes: Genotypes, traits: CodingBatch, combinations: NDArray[np.int32], resamples: NDArray[np.int32]
) -> Tables:
    """Entries that share a combination are quicker side by side."""
    coding, planes = traits.coding, genotypes.planes
    combinations = np.ascontiguousarray(combinations, np.int32)
    resamples = np.ascontiguousarray(resamples, np.int32)
    n_entries, order = combinations.shape
    shape = (n_entries, coding.n_parts, coding.n_categories, 3**order)
    counts = np.empty((n_entries, coding.n_classes, 3**order))
    prefix_cells = aligned_empty((3 ** (order - 1), planes.shape[2]), np.uint64)
    _count(_in_vectors(planes), _in_vectors(traits.planes), combinations, resamples, _in_vectors(prefix_cells), counts)
    if coding.values is None:
        return Tables(order, counts.reshape(shape))
    sums, squares = np.empty_like(counts), np.empty(counts.shape[:2])
    values, classes = np.ascontiguousarray(coding.values, np.float64), coding.classes.view(np.uint16)
    sources = traits.sources.view(np.uint32)
    _add_values(planes, sources, classes, values, combinations, resamples, sums, squares)
    return Tables(order, counts.reshape(shape), sums.reshape(shape), squares.reshape(shape[:3]))


def _in_vectors(words: Words) -> NDArray[np.int64]:
    return (
        np.ascontiguousarray(words)
        .view(np.int64)
        .reshape(*words.shape[:-1], words.shape[-1] // WORD_MULTIPLE, WORD_MULTIPLE)
    )


@inlined
def same_as_last(combinations: NDArray[np.int32], entry: int) -> bool:
    same = entry > 0
    for place in range(combinations.shape[1]):
        same = same and combinations[entry, place] == combinations[entry - 1, place]
    return same


@inlined
def _split(cells: Vectors, n_cells: int, n_vectors: int, snp: Vectors) -> None:
    """Split each of the first cells in three by one more SNP, in place."""
    for cell in range(n_cells - 1, -1, -1):
        for index in range(n_vectors):
            inside, low, high = cells[cell, index], snp[0, index], snp[1, index]
            cells[3 * cell, index] = inside & ((low | high) ^ -1)
            cells[3 * cell + 1, index] = inside & low & (high ^ -1)
            cells[3 * cell + 2, index] = inside & high & (low ^ -1)


@compiled
def _count(
    planes: NDArray,
    traits: NDArray,
    combinations: NDArray[np.int32],
    resamples: NDArray,
    room: NDArray,
    counts: NDArray,
) -> None:
    # The cells of all SNPs but the last, which is split off while counting.
    prefix_cells, n_vectors, order = vectors(room), planes.shape[2], combinations.shape[1]
    for entry in range(len(combinations)):
        if not same_as_last(combinations, entry):
            for index in range(n_vectors):
                prefix_cells[0, index] = -1
            for place in range(order - 1):
                _split(prefix_cells, 3**place, n_vectors, vectors(planes)[combinations[entry, place]])
        last = vectors(planes)[combinations[entry, order - 1]]
        for class_ in range(counts.shape[1]):
            members = vectors(traits)[resamples[entry], class_]
            for prefix_cell in range(len(room)):
                zeros = ones = twos = full(np.int64(0))
                for index in range(n_vectors):
                    inside, low, high = (
                        prefix_cells[prefix_cell, index] & members[index],
                        last[0, index],
                        last[1, index],
                    )
                    zeros += bit_count(inside & ((low | high) ^ -1))
                    ones += bit_count(inside & low & (high ^ -1))
                    twos += bit_count(inside & high & (low ^ -1))
                packed = sum_of_lanes(zeros + (ones << _FIELD) + (twos << 2 * _FIELD))
                for level in range(3):
                    counts[entry, class_, 3 * prefix_cell + level] = packed >> level * _FIELD & (1 << _FIELD) - 1


@compiled
def _add_values(
    planes: Words,
    sources: NDArray[np.uint32],
    classes: NDArray[np.uint16],
    values: NDArray[np.float64],
    combinations: NDArray[np.int32],
    resamples: NDArray[np.int32],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
) -> None:
    n_classes, n_cells = sums.shape[1:]
    by_word = np.empty((planes.shape[2], BYTES), np.uint8)
    cell_of = by_word.reshape(-1)
    # A sum and a sum of squares, as one complex number. Each cell has four, so that neighbouring samples do not
    # wait for each other, and the extra cell takes the samples with a missing call.
    running = np.empty((n_classes, n_cells + 1, 4), np.complex128)
    slots, per_class = running.reshape(-1), np.uint32(n_cells + 1)
    for entry in range(len(combinations)):
        if not same_as_last(combinations, entry):
            _assign_cells(planes, combinations, entry, vectors(by_word))
        running[:] = 0
        source = sources[resamples[entry]]
        for sample in range(len(source)):
            value, cell = values[source[sample]], np.uint64(cell_of[sample])
            if n_classes > 1:
                cell += per_class * classes[source[sample]]
            slots[np.uint64(4) * cell + np.uint64(sample & 3)] += complex(value, value * value)
        for class_ in range(n_classes):
            squares[entry, class_] = 0
            for index in range(n_cells):
                parts = running[class_, index]
                both = parts[0] + parts[1] + parts[2] + parts[3]
                sums[entry, class_, index] = both.real
                squares[entry, class_] += both.imag


@inlined
def _assign_cells(planes: Words, combinations: NDArray[np.int32], entry: int, by_word: Vectors) -> None:
    """Number each sample's cell in a byte, which 3⁵ fits. A word's samples fill one vector."""
    order, zero = combinations.shape[1], full(np.uint8(0))
    n_cells = 3**order
    for word in range(planes.shape[2]):
        cells, missing = zero, np.uint64(0)
        for place in range(order):
            snp = np.uint64(combinations[entry, place])
            low, high = planes[snp, 0, word], planes[snp, 1, word]
            cells = cells + cells + cells + where(as_mask(low), 1, zero) + where(as_mask(high), 2, zero)
            missing |= low & high
        by_word[word] = where(as_mask(missing), n_cells, cells)


@compiled
def _number_cells(planes: Words, combinations: NDArray[np.int32], cells: NDArray[np.uint8]) -> None:
    for entry in range(len(combinations)):
        _assign_cells(planes, combinations, entry, vectors(cells)[entry])


def numbered_cells(genotypes: Genotypes, combinations: NDArray[np.int32]) -> NDArray[np.uint8]:
    """[combination, sample], padded to whole words. A missing call puts its sample past the last cell."""
    n_words = genotypes.planes.shape[2]
    cells = np.empty((len(combinations), n_words, BYTES), np.uint8)
    _number_cells(genotypes.planes, np.ascontiguousarray(combinations, np.int32), cells)
    return cells.reshape(len(cells), n_words * BYTES)
