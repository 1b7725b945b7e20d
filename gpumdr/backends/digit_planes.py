"""One way to encode a batch of traits: a bit plane for each class, and for each binary digit of the values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.protocol import Backend
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import compiled, lowest_bit
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.counting import CodingBatch, permute_planes, recount

if TYPE_CHECKING:
    from gpumdr.nulls.permutations import Permutations

STEP = 0.5
"""The fixed-point step, in standard errors of the mean. Halving it costs a plane and halves the margin."""


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """Values rounded to integers for the screen, with the error that the screen must allow for.

    Any sum of `digits - centre` fits in an int32, so sums of digits may wrap around on the way there.
    """

    digits: NDArray[np.int64]
    """[sample]: round(value / step) + centre, which is never negative."""
    centre: int
    error_norm: float
    """The Euclidean norm of the rounding errors, in steps."""
    error_sum: float
    """The sum of their magnitudes."""

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> FixedPoint:
        spread = np.sqrt(np.mean(values**2))
        step = max(STEP * spread / np.sqrt(len(values)), np.abs(values).sum() / 2**30) or 1.0
        rounded = np.rint(values / step)
        errors = np.abs(values / step - rounded)
        centre = max(0, -int(rounded.min()))
        return cls(rounded.astype(np.int64) + centre, centre, np.sqrt(np.sum(errors**2)), errors.sum())

    @property
    def n_planes(self) -> int:
        return max(1, int(self.digits.max()).bit_length())

    @cached_property
    def squares(self) -> NDArray[np.float64]:
        return (self.digits - self.centre).astype(np.float64) ** 2


@dataclass(frozen=True, eq=False)
class DigitPlanes(CodingBatch):
    """The bits of `fixed.digits` follow the classes' planes."""

    fixed: FixedPoint | None

    @classmethod
    def build(cls, coding: Coding, permutations: Iterable[NDArray[np.integer]], n_resamples: int) -> DigitPlanes:
        fixed, bits = None, np.empty((0, len(coding.category)), bool)
        if coding.values is not None:
            fixed = FixedPoint.of(coding.values)
            bits = np.stack([(fixed.digits >> digit & 1) != 0 for digit in range(fixed.n_planes)])
        return cls(coding, *permute_planes(coding, bits, permutations, n_resamples), fixed)

    @classmethod
    def observed(cls, coding: Coding) -> DigitPlanes:
        return cls.build(coding, [np.arange(len(coding.category))], 1)

    @property
    def spectra(self) -> Spectra | None:
        """The same batch for a transform kernel, if one can take it."""
        return None

    @cached_property
    def rarest_category(self) -> int:
        return int(np.bincount(self.coding.category, minlength=self.coding.n_categories).argmin())

    @cached_property
    def training_squares(self) -> NDArray[np.float64]:
        """[training set]: the sum of `fixed.squares`, which no permutation changes."""
        assert self.fixed is not None
        total, coding = self.fixed.squares.sum(), self.coding
        if not coding.n_held_out:
            return np.array([total])
        by_part = np.bincount(coding.classes // coding.n_categories, self.fixed.squares, coding.n_parts)
        return total - by_part[: coding.n_held_out]

    def lost_squares(self, genotypes: Genotypes, snps: NDArray[np.int32], resamples: range) -> NDArray[np.float32]:
        """[resample, SNP]: the sum of `fixed.squares` over each SNP's missing calls.

        Taking each SNP's loss from `training_squares` leaves at most the squares of the complete cases.
        """
        assert self.fixed is not None
        lost = np.zeros((len(resamples), len(snps)), np.float32)
        if genotypes.level_counts[snps, 3].any():
            _sum_over_missing(genotypes.planes, snps, self._squares_by_sample, resamples.start, lost)
        return lost

    @cached_property
    def _squares_by_sample(self) -> NDArray[np.float32]:
        assert self.fixed is not None
        return np.ascontiguousarray(self.fixed.squares.astype(np.float32)[self.sources].T)


class GroupPlanes(DigitPlanes):
    """Its planes are built only if a kernel asks for them, since a transform needs none."""

    def __init__(self, spectra: Spectra) -> None:
        vars(self).update(coding=spectra.coding, _spectra=spectra)

    spectra = property(lambda self: self._spectra)
    n_resamples = property(lambda self: len(self.spectra.elements))
    planes = property(lambda self: self.spectra.once(_planes_of).planes)
    sources = property(lambda self: self.spectra.once(_planes_of).sources)
    fixed = property(lambda self: self.spectra.once(_planes_of).fixed)


def _planes_of(spectra: Spectra) -> DigitPlanes:
    return DigitPlanes.build(spectra.coding, spectra.permutations(), len(spectra.elements))


def _n_digits(coding: Coding) -> int:
    return 0 if coding.values is None else FixedPoint.of(coding.values).n_planes


class DigitPlaneBackend(Backend[DigitPlanes]):
    """What the backends that count against digit planes share."""

    tile_work: ClassVar[float]
    """Entries x samples of a binary pair scan that take roughly a tenth of a second."""

    def encode(self, coding: Coding, permutations: Permutations, batch: range | None) -> DigitPlanes:
        if batch is None:
            return DigitPlanes.observed(coding)
        if (
            permutations.orbits
            and coding.tallied is not None
            and 1 < len(batch) == len(permutations.batch_from(batch.start, len(batch)))
        ):
            return GroupPlanes(Spectra(coding, permutations.orbits, batch))
        return DigitPlanes.build(coding, map(permutations.__getitem__, batch), len(batch))

    def bytes_per_permutation(self, coding: Coding) -> int:
        sources = 0 if coding.values is None else 12 * self.genotypes.n_samples
        return (coding.n_classes + _n_digits(coding)) * 8 * self.genotypes.planes.shape[2] + sources

    def tile_entries(self, coding: Coding, order: int) -> float:
        return self.tile_work / (self.genotypes.n_samples * max(1, _n_digits(coding)) + 200 * 3**order * coding.n_parts)

    def tabulate(self, traits: DigitPlanes, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        if traits.spectra:
            return traits.spectra.tabulate(self.genotypes, combinations, resamples)
        return recount(self.genotypes, traits, combinations, resamples)


@compiled
def _sum_over_missing(
    planes: NDArray[np.uint64],
    snps: NDArray[np.int32],
    squares: NDArray[np.float32],
    first_resample: int,
    lost: NDArray[np.float32],
) -> None:
    totals = np.empty(len(lost))
    for index, snp in enumerate(snps):
        totals[:] = 0
        for word in range(planes.shape[2]):
            missing = planes[snp, 0, word] & planes[snp, 1, word]
            while missing:
                row = squares[64 * word + lowest_bit(missing), first_resample:]
                for resample in range(len(totals)):
                    totals[resample] += row[resample]
                missing &= missing - np.uint64(1)
        for resample in range(len(totals)):
            lost[resample, index] = totals[resample]
