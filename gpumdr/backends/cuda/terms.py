"""A group's terms, rounded to two bytes and laid out for the 8-bit products. See kernels/spectrum.cuh."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.spectra import Spectra
from gpumdr.nulls.orbits import COSET_BITS, MOST_WORDS
from gpumdr.study.genotypes import Genotypes

N_ELEMENTS = 1 << COSET_BITS
CASE = 1 << MOST_WORDS
"""The value of a case, which makes the terms of a binary trait whole."""
MOST_ROUNDS = 2**12 - 1
"""Of stored buckets, whose sums could overflow with more."""

_LIST = 32
_LISTS_IN_STEP = 8
_LARGEST_COEFFICIENT = 127 * 256
_STEP = 0.125
"""Of the rounding, in standard errors of the mean."""


class WholeTerms(NamedTuple):
    """A batch's `Terms` in steps, with words of COSET_BITS. Any sum of the values that they make fits in an int32."""

    means: NDArray[np.int64]
    samples: NDArray[np.int32]
    words: NDArray[np.int64]
    coefficients: NDArray[np.int64]
    step: float
    error_norm: float
    """Of the rounding errors of all samples' values, in steps. It is the same under every element."""
    bucket_sizes: NDArray[np.int64]
    """[word]"""

    @property
    def squares(self) -> float:
        """Of the samples' values, under any element."""
        return float(np.square(self.means, dtype=float).sum() + np.square(self.coefficients, dtype=float).sum())


class TermLists(NamedTuple):
    samples: NDArray[np.int32]
    """[step, place], with -1 for padding."""
    coefficients: NDArray[np.uint32]
    """As the kernel that multiplies them reads them."""
    n_rounds: int
    """The steps that each list goes on for."""


class _Bits(NamedTuple):
    """Each term's word, split by where the transform handles those bits."""

    group: NDArray[np.int64]
    """In a thread's registers and between warps."""
    column: NDArray[np.int64]
    half: NDArray[np.int64]

    @classmethod
    def of(cls, words: NDArray[np.int64], missing: bool) -> _Bits:
        """See `Spectrum::element`."""
        pack = 2 if missing else 4
        return cls(words // (4 * pack) % 64 * pack + words % pack, words // pack % 4, words // (256 * pack))

    def lists(self, missing: bool, stored: bool) -> NDArray[np.int64]:
        if not stored:
            return self.group
        run, lowest = (self.group, self.half) if missing else np.divmod(self.group, 2)
        return run * _LISTS_IN_STEP + 2 * self.column + lowest


def whole_terms(spectra: Spectra) -> WholeTerms:
    """For `spectra.once`."""
    binary, n_samples = spectra.coding.values is None, len(spectra.tallied)
    terms = spectra.terms(spectra.tallied if binary else spectra.tallied - spectra.tallied.mean())
    exact = np.concatenate([terms.means, terms.coefficients])
    norm, largest = np.sqrt(np.sum(exact**2)), np.abs(terms.coefficients).max(initial=0)
    step = max(_STEP * norm / n_samples, largest / _LARGEST_COEFFICIENT, norm * np.sqrt(n_samples) / 2**30)
    step = 1 / CASE if binary else step or 1.0
    whole = np.rint(exact / step).astype(np.int64)
    error_norm = float(np.sqrt(np.sum((exact / step - whole) ** 2)))
    means, coefficients = whole[:n_samples], whole[n_samples:]
    kept = np.flatnonzero(coefficients)
    words = terms.words[kept].astype(np.int64)
    # A small group's elements lack the high bits. So its words may have any, and these fill the lists evenly.
    words = (words + _ranks(words) * spectra.n_buckets) % N_ELEMENTS
    bucket_sizes = np.bincount(words, minlength=N_ELEMENTS)
    return WholeTerms(means, terms.samples[kept], words, coefficients[kept], step, error_norm, bucket_sizes)


def most_lost(spectra: Spectra, genotypes: Genotypes, snps: NDArray[np.int32]) -> NDArray[np.float32]:
    """[SNP]: at least the squares that its missing calls take from the whole terms' values, under any element."""
    terms = spectra.once(whole_terms)
    # Rounding changes the length of any part of the trait by at most the norm of its errors.
    lengths = np.sqrt(spectra.most_lost(genotypes, snps), dtype=float) / terms.step
    return ((lengths + terms.error_norm) ** 2 * (1 + 1e-6)).astype(np.float32)


def count_rounds(terms: WholeTerms, missing: bool, stored: bool) -> int:
    lists = _Bits.of(np.arange(N_ELEMENTS), missing).lists(missing, stored)
    return max(1, -(-int(np.bincount(lists, terms.bucket_sizes).max()) // _LIST))


def lay_out(terms: WholeTerms, missing: bool, stored: bool) -> TermLists:
    """For buckets.cu if the buckets are `stored`, and otherwise for `Spectrum::multiply`."""
    bits, n_rounds, n_halves = _Bits.of(terms.words, missing), count_rounds(terms, missing, stored), 1 + missing
    lists = bits.lists(missing, stored)
    (run, list_), (round_, place) = np.divmod(lists, _LISTS_IN_STEP), np.divmod(_ranks(lists), _LIST)
    n_runs = (N_ELEMENTS if stored else N_ELEMENTS // 4 // n_halves) // _LISTS_IN_STEP
    step = run * n_rounds + round_ if stored else round_ * n_runs + run
    samples = np.full((n_runs * n_rounds, _LIST, _LISTS_IN_STEP), -1, np.int32)
    samples[step, place, list_] = terms.samples
    quarter, byte = np.divmod(place, 8)
    if stored:
        coefficients = np.zeros((len(samples), _LISTS_IN_STEP, 4, 2, 8), np.int8)
        coefficients[step, list_, quarter, :, byte] = _bytes(terms.coefficients)
    else:
        coefficients = np.zeros((len(samples), n_halves, _LISTS_IN_STEP // 2, 4, 2, 4, 2, 8), np.int8)
        for half, column in np.ndindex(n_halves, 4):
            flipped = (np.bitwise_count(bits.column & column) + (bits.half & half)) % 2
            signed = np.where(flipped, -terms.coefficients, terms.coefficients)
            coefficients[step, half, list_ // 2, column, :, quarter, list_ % 2, byte] = _bytes(signed)
    return TermLists(samples.reshape(len(samples), -1), coefficients.reshape(-1).view(np.uint32), n_rounds)


def _ranks(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many earlier items have the same key."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty_like(keys)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _bytes(coefficients: NDArray[np.int64]) -> NDArray[np.int64]:
    """[term, 2]: signed bytes, such that a coefficient is the first plus 256 times the second."""
    high = (coefficients + 128) >> 8
    return np.stack([coefficients - 256 * high, high], axis=1)
