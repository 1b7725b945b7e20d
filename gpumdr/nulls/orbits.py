"""A group of permutations under which one Walsh-Hadamard transform gives a cell's sum for every element.

The samples are dealt into orbits of 2^k places, and each orbit has k words. Element p of the group gives place t the
value at place t XOR s, where bit j of s is the parity of p AND word j. Composing two elements is then XOR.

The dealing sees the values in sorted order, and never the genotypes. That is what keeps the test exact.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import PCG64
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Floats
from gpumdr.jit import compiled, popcount

Integers = NDArray[np.int64]

IDENTITY = -1
"""The number of the permutation that moves nothing. It is in the first coset, and no test counts it."""
MOST_WORDS = 4
"""Of one orbit, which then has 16 places."""
COSET_BITS = 10
"""Elements that differ only in these low bits form a coset, and one transform serves them all."""
_FEWEST_BITS = 6
_STEPS_PER_DEVIATION = 1024
"""Values are dealt on this grid, so that machines whose residuals differ in their last bits deal alike."""
_LEAST_GAIN = 0.04
"""Two orbits join if that frees this many samples' worth of variance for each term that it adds."""


class Terms(NamedTuple):
    """Under element p, a sample's value is its mean plus, over its terms, coefficient * (-1)^popcount(p & word)."""

    means: Floats
    """[sample]: its orbit's, which no element changes."""
    samples: NDArray[np.int32]
    words: NDArray[np.uint32]
    """Never 0."""
    coefficients: Floats


@dataclass(frozen=True, eq=False)
class Orbits:
    members: NDArray[np.int32]
    """[place]: the samples, orbit by orbit. Larger orbits come first, so that XOR on a place stays in its orbit."""
    orbit_of: NDArray[np.int32]
    """[place]"""
    words: NDArray[np.uint32]
    """[orbit, MOST_WORDS]: linearly independent, and then zeros. A sample that stays put has only zeros."""
    n_bits: int
    elements: NDArray[np.uint32]
    """[permutation]: ascending, and without the identity, 0."""

    @classmethod
    def deal(cls, values: Floats, strata: Integers, count: int, seed: int, blocks: Integers | None = None) -> Orbits:
        """`count` permutations within `strata`. With `blocks`, strata are pairs, and a block's pairs swap together."""
        stream, n_bits = streams.orbits(seed), max(_FEWEST_BITS, count.bit_length())
        levels = _on_grid(values, strata)
        # NumPy keeps a generator's raw bits the same across releases, but not its shuffles.
        by_rank = np.lexsort((stream.random_raw(len(values)), levels, strata))
        by_size = [by_rank[ranks] for ranks in _balanced_orbits(levels[by_rank], strata[by_rank])]
        words = []
        for orbits in by_size:
            n_words = orbits.shape[1].bit_length() - 1
            if n_words != 1:
                own = _independent_words(len(orbits), n_words, n_bits, stream)
            elif blocks is None:
                own = _spread_words(len(orbits), n_bits, stream)
            else:
                own = _spread_words(blocks.max() + 1, n_bits, stream)[blocks[orbits[:, 0]]]
            words.append(np.pad(own, ((0, 0), (0, MOST_WORDS - n_words))))
        sizes = np.concatenate([np.full(len(orbits), orbits.shape[1]) for orbits in by_size])
        return cls(
            np.concatenate([orbits.ravel() for orbits in by_size]).astype(np.int32),
            np.arange(len(sizes), dtype=np.int32).repeat(sizes),
            np.concatenate(words).astype(np.uint32),
            n_bits,
            _draw_elements(count, n_bits, stream),
        )

    @property
    def coset_size(self) -> int:
        return 1 << min(self.n_bits, COSET_BITS)

    @cached_property
    def sizes(self) -> Integers:
        """[sample]: its orbit's."""
        return np.bincount(self.orbit_of)[self.orbit_of[self._places]]

    def means(self, values: Floats) -> Floats:
        """[sample]: its orbit's."""
        return np.bincount(self.orbit_of, values[self.members])[self.orbit_of[self._places]] / self.sizes

    def sources(self, element: int) -> NDArray[np.int32]:
        """Under this element, sample i gets the trait of sample `sources[i]`."""
        return self.donors[self.donor_numbers(element)]

    @cached_property
    def donors(self) -> NDArray[np.int32]:
        """For each sample in turn, the members of its orbit by shift. A pass over the samples reads it in order."""
        shifts = np.arange(self.sizes.sum()) - self._first_donors.repeat(self.sizes)
        return self.members[self._places.repeat(self.sizes) ^ shifts]

    def donor_numbers(self, element: int) -> NDArray[np.int32]:
        """[sample]: which of `donors` it has under this element."""
        numbers, (words, kinds) = np.empty_like(self.members), self._distinct_words
        _add_shifts(self._first_donors, words, kinds, np.uint64(element), np.empty(len(words), np.uint8), numbers)
        return numbers

    @cached_property
    def _first_donors(self) -> NDArray[np.int32]:
        return (self.sizes.cumsum() - self.sizes).astype(np.int32)

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        return np.argsort(self.members).astype(np.int32)

    @cached_property
    def _distinct_words(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """And each sample's row of them. There are few, so their shifts stay in cache."""
        # Orbits of two share their words, and larger ones hardly ever do.
        keys = np.where(self.words[:, 1], -1 - np.arange(len(self.words)), self.words[:, 0].astype(np.int64))
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return self.words[firsts], kinds[self.orbit_of[self._places]].astype(np.uint32)

    def elements_of(self, batch: range) -> NDArray[np.uint32]:
        return self._from_identity[batch.start - IDENTITY : batch.stop - IDENTITY]

    @cached_property
    def _from_identity(self) -> NDArray[np.uint32]:
        return np.insert(self.elements, 0, 0)

    def end_of_coset(self, index: int) -> int:
        """The first permutation after `index` that needs another transform."""
        coset = int(self._from_identity[index - IDENTITY]) >> COSET_BITS
        return int(np.searchsorted(self.elements, coset + 1 << COSET_BITS))

    def terms(self, values: Floats) -> Terms:
        """Those whose coefficient is not 0."""
        parts = []
        for samples, words in self._by_size():
            size = samples.shape[1]
            signs = 1.0 - 2 * (np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) & 1)
            spectrum = values[samples] @ signs / size
            coefficients = spectrum[:, None, 1:] * signs[:, 1:]
            columns = np.broadcast_arrays(samples[:, :, None], _spans(words)[:, None, 1:], coefficients)
            parts.append([column[coefficients != 0] for column in columns])
        return Terms(self.means(values), *map(np.concatenate, zip(*parts, strict=True)))

    def _by_size(self) -> Iterator[tuple[NDArray[np.int32], NDArray[np.uint32]]]:
        """[orbit, place] and [orbit, word], for each size of orbit."""
        n_words, start = np.count_nonzero(self.words, axis=1), 0
        for count in range(MOST_WORDS, -1, -1):
            words = self.words[n_words == count, :count]
            end = start + (len(words) << count)
            yield self.members[start:end].reshape(-1, 1 << count), words
            start = end


@compiled
def _add_shifts(
    starts: NDArray[np.int32],
    words: NDArray[np.uint32],
    kinds: NDArray[np.uint32],
    element: np.uint64,
    shifts: NDArray[np.uint8],
    shifted: NDArray[np.int32],
) -> None:
    for kind in range(len(words)):
        shift = 0
        for index in range(MOST_WORDS):
            shift |= (popcount(words[kind, index] & element) & 1) << index
        shifts[kind] = shift
    for sample in range(len(starts)):
        shifted[sample] = starts[sample] + shifts[kinds[sample]]


def within_strata(values: Floats, strata: Integers) -> Floats:
    """Less their stratum's mean, which no permutation can move."""
    return values - (np.bincount(strata, values) / np.maximum(1, np.bincount(strata)))[strata]


def _on_grid(values: Floats, strata: Integers) -> Integers:
    centred = within_strata(values, strata)
    return np.rint(centred * (_STEPS_PER_DEVIATION / (centred.std() or 1.0))).astype(np.int64)


def _balanced_orbits(levels: Integers, strata: Integers) -> list[Integers]:
    """[orbit, place] for each size from the largest down, as indices of the sorted `levels`.

    An orbit's mean never moves, so it would carry a real effect into the permutations. Joining the lowest orbit with
    the highest, again and again, evens the means out. Large orbits cost time, so needless joins are then undone.
    """
    joined, left_over = np.arange(len(levels))[:, None], []
    for _ in range(MOST_WORDS):
        joined = joined[np.lexsort((levels[joined].sum(axis=1), strata[joined[:, 0]]))]
        own, index = strata[joined[:, 0]], np.arange(len(joined))
        opposite = np.searchsorted(own, own) + np.searchsorted(own, own, "right") - 1 - index
        left_over.append(joined[index == opposite])
        joined = np.hstack([joined[index < opposite], joined[opposite[index < opposite]]])
    by_size = []
    while (size := joined.shape[1]) > 2:
        halves = joined.reshape(-1, 2, size // 2)
        gaps = np.diff(levels[halves].sum(axis=2))[:, 0] / _STEPS_PER_DEVIATION
        worthwhile = gaps * gaps / size >= _LEAST_GAIN * size * size / 2
        by_size.append(joined[worthwhile])
        joined = np.concatenate([halves[~worthwhile].reshape(-1, size // 2), left_over.pop()])
    # With the widest pairs first, every word gets a like share of the variance.
    widest_first = np.argsort(levels[joined[:, 0]] - levels[joined[:, 1]], kind="stable")
    return [*by_size, joined[widest_first], left_over.pop()]


def _shuffled(shape: tuple[int, ...], stream: PCG64) -> Integers:
    return np.argsort(stream.random_raw(shape), axis=-1, kind="stable")


def _spread_words(n_orbits: int, n_bits: int, stream: PCG64) -> Integers:
    """[orbit, 1]: every non-zero word once in random order, and then again."""
    n_words = (1 << n_bits) - 1
    return 1 + _shuffled((-(-n_orbits // n_words), n_words), stream).reshape(-1, 1)[:n_orbits]


def _spans(words: NDArray) -> NDArray:
    """[orbit, subset]: the XOR of each subset of its words."""
    spans = np.zeros((len(words), 1), words.dtype)
    for word in words.T:
        spans = np.hstack([spans, spans ^ word[:, None]])
    return spans


def _independent_words(n_orbits: int, n_words: int, n_bits: int, stream: PCG64) -> Integers:
    words = np.zeros((n_orbits, n_words), np.int64)
    while (dependent := (_spans(words)[:, 1:] == 0).any(axis=1)).any():
        words[dependent] = stream.random_raw((int(dependent.sum()), n_words)) % (1 << n_bits)
    return words


def _draw_elements(count: int, n_bits: int, stream: PCG64) -> NDArray[np.uint32]:
    """At random from the identity's coset and as few others as hold them, so that the identity is not special."""
    size = 1 << min(n_bits, COSET_BITS)
    cosets = np.append(0, 1 + _shuffled(((1 << n_bits) // size - 1,), stream)[: count // size])
    candidates = (size * cosets[:, None] + np.arange(size)).ravel()[1:]
    return np.sort(candidates[_shuffled(candidates.shape, stream)[:count]]).astype(np.uint32)
