"""Which form of the screening kernel a job needs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from gpumdr.backends.cuda.sources import Kernel
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, MainEffect, Screen

_MAIN_EFFECTS = {
    Bound.T_RATIO: (MainEffect.NONE, MainEffect.DOSE, MainEffect.LEVELS),
    Bound.DEVIANCE: (MainEffect.NONE, MainEffect.LEVELS),
}


def taken_off(screen: Screen) -> MainEffect:
    """The product's own bound needs float64, which is slow on most cards, so they screen with a looser one."""
    if screen.main_effect != MainEffect.ALL_BUT_PRODUCT:
        return screen.main_effect
    return MainEffect.DOSE if screen.bound == Bound.T_RATIO else MainEffect.NONE


class Variant(NamedTuple):
    """The macros of kernels/screen.cu."""

    by_resample: bool
    bound: Bound
    main_effect: MainEffect = MainEffect.NONE
    weighted: bool = False
    missing: bool = False
    prefixed: bool = False
    folds: bool = False
    subtracts: bool = False

    @classmethod
    def choose(cls, screen: Screen, coding: Coding, by_resample: bool, missing: bool, prefixed: bool) -> Variant:
        weighted = screen.bound == Bound.ACCURACY and coding.values is not None
        return cls(by_resample, screen.bound, taken_off(screen), weighted, missing, prefixed, coding.n_held_out > 0)

    @classmethod
    def all(cls) -> Iterator[Variant]:
        both = (False, True)
        for bound in Bound:
            main_effects = _MAIN_EFFECTS.get(bound, (MainEffect.NONE,))
            weights = both if bound == Bound.ACCURACY else (False,)
            for main_effect, weighted, by_resample in product(main_effects, weights, both):
                for missing, prefixed, folds in product(both, repeat=3):
                    yield (variant := cls(by_resample, bound, main_effect, weighted, missing, prefixed, folds))
                    if variant.can_subtract:
                        yield variant._replace(subtracts=True)

    @property
    def kernel(self) -> Kernel:
        return Kernel.of("screen", **self._asdict(), wide=self.wide)

    @property
    def wide(self) -> bool:
        """Whether it needs so few registers that a block can take 96 anchors at a time, and reuse more fragments."""
        return self == Variant(False, Bound.PEARSON)

    @property
    def n_planes(self) -> int:
        """Of a SNP: levels 1 and 2, and its missing calls."""
        return 2 + self.missing

    @property
    def continuous(self) -> bool:
        return self.bound == Bound.T_RATIO

    @property
    def fixed_sizes(self) -> bool:
        """Whether all resamples share their cell sizes, so that the product need not count those."""
        return self.by_resample and not self.folds and not self.weighted

    @property
    def starts_with_union(self) -> bool:
        """Whether the bound needs the pair's own table before the prefix cells'."""
        return self.prefixed and (
            self.main_effect != MainEffect.NONE or (self.bound == Bound.ACCURACY and self.missing)
        )

    @property
    def can_subtract(self) -> bool:
        """Whether it has a form that takes a triple's common prefix cell from stored counts of controls and cases."""
        plain_counts = not (self.folds or self.weighted or self.continuous)
        return self.prefixed and plain_counts and not (self.by_resample or self.starts_with_union)

    @property
    def loses_squares(self) -> bool:
        return self.continuous and self.missing


class TransformVariant(NamedTuple):
    """The macros of kernels/transform.cu."""

    bound: Bound
    main_effect: MainEffect = MainEffect.NONE
    missing: bool = False
    stored: bool = False
    """Whether buckets.cu forms them beforehand, as pays with many samples."""

    @classmethod
    def all(cls) -> Iterator[TransformVariant]:
        for bound, missing, stored in product(Bound, (False, True), (False, True)):
            for main_effect in _MAIN_EFFECTS.get(bound, (MainEffect.NONE,)):
                yield cls(bound, main_effect, missing, stored)

    @property
    def kernel(self) -> Kernel:
        return Kernel.of("transform", **self._asdict())

    @property
    def continuous(self) -> bool:
        return self.bound == Bound.T_RATIO
