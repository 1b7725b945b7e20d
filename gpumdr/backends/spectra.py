"""A batch of permutations from a group, as the transform kernels take it. It needs no table of samples for each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, lowest_bit
from gpumdr.nulls.orbits import Orbits, Terms
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.counting import CodingBatch, bytes_per_resample, recount

Built = TypeVar("Built")

_STORED_BYTES = 2**18
"""Of one permutation. Larger ones are worked out again for each table, which takes as long as counting it."""
_PLACES_AT_ONCE = 2**18


def stored_bytes(coding: Coding) -> int:
    """What `Spectra.tabulate` keeps of each permutation."""
    return n_bytes if (n_bytes := bytes_per_resample(coding)) <= _STORED_BYTES else 0


class Spectra:
    """The permutations share a coset, so a cell's sum under each is one entry of one transform."""

    def __init__(self, coding: Coding, orbits: Orbits, batch: range) -> None:
        assert coding.tallied is not None
        self.coding, self.orbits, self.elements = coding, orbits, orbits.elements_of(batch)
        self.tallied: Floats = coding.tallied
        self.n_buckets = orbits.coset_size
        self.outputs = self.elements % self.n_buckets
        """[resample]: its entry of the transform."""
        self._lock = threading.RLock()
        self._built: dict[Callable[[Spectra], Any], Any] = {}

    def once(self, build: Callable[[Spectra], Built]) -> Built:
        """`build(self)`, which the first thread to ask works out for all."""
        with self._lock:
            if build not in self._built:
                self._built[build] = build(self)
            return self._built[build]

    def permutations(self) -> Iterator[NDArray[np.int32]]:
        return map(self.orbits.sources, self.elements)

    def terms(self, values: Floats) -> Terms:
        """With buckets for words. The bits that the batch's elements share have gone into the signs."""
        terms, shared = self.orbits.terms(values), self.elements[0] - self.outputs[0]
        signs = 1.0 - 2 * (np.bitwise_count(terms.words & shared) & 1)
        return terms._replace(words=terms.words % self.n_buckets, coefficients=signs * terms.coefficients)

    @cached_property
    def weights(self) -> Floats:
        """[sample]: what a missing call takes from the variance. Its square about the mean, or 1 if rare."""
        if self.coding.values is not None:
            return (self.tallied - self.tallied.mean()) ** 2
        return self.tallied if self.tallied.mean() <= 0.5 else 1 - self.tallied

    def most_lost(self, genotypes: Genotypes, snps: NDArray[np.int32]) -> NDArray[np.float32]:
        """[SNP]: at least the sum of `weights` over its missing calls, under any of the permutations."""
        lost = np.zeros(len(snps), np.float32)
        if genotypes.level_counts[snps, MISSING].any():
            known = self.once(_unknown_losses)
            new = np.array([snp for snp in snps.tolist() if snp not in known], np.int32)
            losses = np.empty(len(new))
            _most_lost(genotypes.planes, new, *self.once(_weight_terms), np.empty(self.n_buckets), losses)
            known.update(zip(new.tolist(), losses.tolist(), strict=True))
            lost[:] = [known[snp] for snp in snps.tolist()]
        return lost * np.float32(1 + 1e-6)

    def tabulate(self, genotypes: Genotypes, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        """To the last bit as any other form of the same permutations would give them."""
        if stored_bytes(self.coding):
            return recount(genotypes, self.once(_stored), combinations, resamples)
        parts, step = [], max(1, _PLACES_AT_ONCE // genotypes.n_samples)
        for start in range(0, max(1, len(resamples)), step):
            own = self._worked_out(self.elements[resamples[start : start + step]])
            numbers = np.arange(own.n_resamples, dtype=np.int32)
            parts.append(recount(genotypes, own, combinations[start : start + step], numbers))
        order, *fields = zip(*parts, strict=True)
        return Tables(order[0], *(None if field[0] is None else np.concatenate(field) for field in fields))  # type: ignore[arg-type]

    def _worked_out(self, elements: NDArray[np.uint32]) -> CodingBatch:
        if self.coding.values is None or not len(elements):
            return CodingBatch.of(self.coding, map(self.orbits.sources, elements), len(elements))
        by_donor, everyone = self.once(_by_donor)
        numbers = [self.orbits.donor_numbers(element)[None] for element in elements]
        return CodingBatch(
            by_donor, everyone.repeat(len(elements), axis=0), np.concatenate(numbers) if numbers[1:] else numbers[0]
        )


def _by_donor(spectra: Spectra) -> tuple[Coding, NDArray[np.uint64]]:
    """The coding of `Orbits.donors`, and the plane of a trait with one class."""
    values = spectra.tallied[spectra.orbits.donors]
    return Coding(np.zeros(len(values), np.int8), 1, values), pack_bits(np.ones((1, 1, len(spectra.tallied)), bool))


def _stored(spectra: Spectra) -> CodingBatch:
    return CodingBatch.of(spectra.coding, spectra.permutations(), len(spectra.elements))


def _unknown_losses(spectra: Spectra) -> dict[int, float]:
    return {}


def _weight_terms(spectra: Spectra) -> tuple[Floats, NDArray[np.int64], NDArray[np.uint32], Floats]:
    """The means, where each sample's terms start, and their buckets and coefficients."""
    terms = spectra.terms(spectra.weights)
    by_sample = np.argsort(terms.samples, kind="stable")
    starts = np.searchsorted(terms.samples[by_sample], np.arange(len(terms.means) + 1))
    return terms.means, starts, terms.words[by_sample], terms.coefficients[by_sample]


@compiled
def _most_lost(
    planes: NDArray[np.uint64],
    snps: NDArray[np.int32],
    means: Floats,
    starts: NDArray[np.int64],
    buckets: NDArray[np.uint32],
    coefficients: Floats,
    sums: Floats,
    losses: Floats,
) -> None:
    for index in range(len(snps)):
        for bucket in range(len(sums)):
            sums[bucket] = 0
        for word in range(planes.shape[2]):
            missing = planes[snps[index], 0, word] & planes[snps[index], 1, word]
            while missing:
                sample = 64 * word + lowest_bit(missing)
                sums[0] += means[sample]
                for term in range(starts[sample], starts[sample + 1]):
                    sums[buckets[term]] += coefficients[term]
                missing &= missing - np.uint64(1)
        distance = 1
        while distance < len(sums):
            for pair in range(len(sums) // 2):
                low = np.uint64(pair + (pair & -distance))
                high = low + np.uint64(distance)
                sums[low], sums[high] = sums[low] + sums[high], sums[low] - sums[high]
            distance *= 2
        largest = 0.0
        for total in sums:
            largest = max(largest, total)
        losses[index] = largest
