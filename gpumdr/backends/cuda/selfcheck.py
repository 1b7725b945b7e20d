"""Before its first use, each kernel must agree with the NumPy backend on a small study."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Gpu
from gpumdr.backends.cuda.runner import Runner
from gpumdr.backends.cuda.terms import N_ELEMENTS, most_lost, whole_terms
from gpumdr.backends.cuda.variants import TransformVariant, Variant
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Stack, Survivors, Tile
from gpumdr.backends.spectra import Spectra
from gpumdr.errors import BackendError
from gpumdr.nulls.orbits import Orbits
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.tables.bounds import t_ratio
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import recount
from gpumdr.tables.screens import Bound, MainEffect, Screen

# Enough for several steps in a run, and for more than one block and one tile each way.
_N_SAMPLES = 700
_N_SNPS = 101
_N_RESAMPLES = 66

_MOST_EXCESS = {Bound.DEVIANCE: 0.02, Bound.K2: 0.04}
"""Bounds that sum logarithms allow more for rounding than the others."""


def check_screen(gpu: Gpu, variant: Variant) -> None:
    genotypes, traits = _study(variant)
    ends, resamples = ((1, 2, 3), range(_N_RESAMPLES)) if variant.by_resample else ((1, 20, _N_SNPS), range(1, 2))
    # Two prefixes share the anchors between them.
    shares = [((0,), ends[:2]), ((1,), ends[1:])] if variant.prefixed else [((), ends[::2])]
    (stack,) = Stack.group([Tile(prefix, range(*anchors), range(_N_SNPS), resamples) for prefix, anchors in shares])
    scan_order = np.arange(_N_SNPS, dtype=np.int32)
    thresholds = np.full((_N_RESAMPLES, 1 + traits.coding.n_held_out), np.inf, np.float32)
    thresholds[:, 0] = -np.inf
    screen, runner = Screen(variant.bound, variant.main_effect), Runner(gpu, genotypes, scan_order)
    defined = _SingleEffects(genotypes, scan_order).screen_stack(screen, traits, stack, thresholds, 2**20)

    def run(thresholds: NDArray[np.float32], capacity: int) -> Survivors | None:
        found = runner.screen(variant, traits, stack, thresholds, capacity)
        in_place = found and (found.tile == (found.entries.anchor >= stack.anchors[1, 0])).all()
        return found.entries if found and in_place else None

    if not _agrees(run, thresholds, _bounds(defined.entries if defined else None), variant.bound):
        raise _failure(gpu, str(variant.kernel))


def check_transform(gpu: Gpu, variant: TransformVariant) -> None:
    genotypes, coding = _genotypes(variant.missing), _coding(variant.continuous, share_of_cases=0.1)
    assert coding.tallied is not None
    orbits = Orbits.deal(coding.tallied, np.zeros(_N_SAMPLES, np.int64), N_ELEMENTS - 1, seed=1)
    spectra = Spectra(coding, replace(orbits, elements=orbits.elements[7::15][:_N_RESAMPLES]), range(_N_RESAMPLES))
    scan_order, tile = np.arange(_N_SNPS, dtype=np.int32), Tile((), range(1, 3), range(3, 21), range(_N_RESAMPLES))
    thresholds = np.full((_N_RESAMPLES, 1), -np.inf, np.float32)
    if variant.continuous:
        expected = _t_ratios(genotypes, spectra, tile, variant.main_effect)
    else:
        screen, traits = Screen(*variant[:2]), DigitPlanes.build(coding, spectra.permutations(), _N_RESAMPLES)
        expected = _bounds(NumpyBackend(genotypes, scan_order).screen(screen, traits, tile, thresholds, 2**20))
    run = partial(Runner(gpu, genotypes, scan_order).transform, variant, spectra, tile)
    if not _agrees(run, thresholds, expected, variant.bound):
        raise _failure(gpu, f"{variant.kernel}{' with stored buckets' * variant.stored}")


class _SingleEffects(NumpyBackend):
    """The bit product's bounds take off only the largest main effect."""

    joint = False


def _agrees(
    run: Callable[[NDArray[np.float32], int], Survivors | None],
    thresholds: NDArray[np.float32],
    expected: NDArray[np.float32],
    bound: Bound,
) -> bool:
    """In every bound, and then in what survives some thresholds."""
    found, finite = _bounds(run(thresholds, 2**20)), np.isfinite(expected)
    excess = (found[finite] - expected[finite]) / (1 + np.abs(expected[finite]))
    close = (excess > -2e-6) & (excess < _MOST_EXCESS.get(bound, 2e-4))
    thresholds[:, 0] = np.quantile(expected[finite], np.linspace(0.5, 0.99, _N_RESAMPLES))
    kept, reaching = _bounds(run(thresholds, 2**20)), np.where(found >= thresholds[:, 0], found, -np.inf)
    return bool(close.all() and (found[~finite] == expected[~finite]).all() and (kept == reaching).all())


def _t_ratios(genotypes: Genotypes, spectra: Spectra, tile: Tile, main_effect: MainEffect) -> NDArray[np.float32]:
    """Like `_bounds`, from the trait as the transform rounds it, permuted sample by sample."""
    terms, snps = spectra.once(whole_terms), np.arange(_N_SNPS, dtype=np.int32)
    values = terms.means + np.bincount(terms.samples, terms.coefficients, _N_SAMPLES)
    permuted, lost = values[list(spectra.permutations())], most_lost(spectra, genotypes, snps).astype(float)
    lost *= genotypes.level_counts[:, MISSING].any()
    at_level = genotypes.levels(snps)[:, None] == np.arange(3)[:, None]
    limits = np.full((_N_SNPS, _N_SNPS, _N_RESAMPLES), -np.inf, np.float32)
    for pair in product(tile.anchors, tile.partners):
        cells = at_level[pair[0], :, None] & at_level[pair[1]]
        sums = np.moveaxis(cells @ permuted.T, -1, 0)[:, None]
        sizes, squares = (
            np.broadcast_to(cells.sum(axis=-1, dtype=float), sums.shape),
            values @ values - lost[[*pair]].sum(),
        )
        limits[pair] = t_ratio(sizes, sums, squares, main_effect, terms.error_norm, main_effect == MainEffect.LEVELS)
    return limits


def check_tabulate(gpu: Gpu, order: int) -> None:
    genotypes, traits = _study(Variant(False, Bound.PEARSON, missing=True))
    rng = np.random.default_rng(order)
    combinations = rng.integers(0, _N_SNPS, (23, order), np.int32)
    resamples = rng.integers(0, _N_RESAMPLES, 23, np.int32)
    found = Runner(gpu, genotypes, np.arange(_N_SNPS, dtype=np.int32)).tabulate(traits, combinations, resamples)
    if not np.array_equal(found.counts, recount(genotypes, traits, combinations, resamples).counts):
        raise _failure(gpu, f"tabulate(order={order})")


def _genotypes(missing: bool) -> Genotypes:
    rng = np.random.default_rng(1)
    doses = rng.binomial(2, np.linspace(0.5, 0.05, _N_SNPS)[:, None], (_N_SNPS, _N_SAMPLES)).astype(np.uint8)
    if missing:
        doses[rng.random(doses.shape) < 0.03] = MISSING
    return Genotypes.from_doses(doses)


def _coding(continuous: bool, share_of_cases: float) -> Coding:
    values = np.random.default_rng(2).gamma(4, size=_N_SAMPLES)
    if continuous:
        return Coding(np.zeros(_N_SAMPLES, int), 1, values - values.mean())
    return Coding((values > np.quantile(values, 1 - share_of_cases)).astype(int), 2)


def _study(variant: Variant) -> tuple[Genotypes, DigitPlanes]:
    rng, coding = np.random.default_rng(3), _coding(variant.continuous, share_of_cases=0.42)
    coding = replace(coding, part=np.arange(_N_SAMPLES) % 3, n_parts=3, n_held_out=2 * variant.folds)
    if variant.weighted:
        coding = replace(coding, values=np.abs(rng.normal(size=_N_SAMPLES)))
    permutations = (rng.permutation(_N_SAMPLES) for _ in range(_N_RESAMPLES))
    return _genotypes(variant.missing), DigitPlanes.build(coding, permutations, _N_RESAMPLES)


def _bounds(survivors: Survivors | None) -> NDArray[np.float32]:
    """[anchor, partner, resample], with -inf for what did not survive, and NaN for all of a faulty list."""
    bounds = np.full((_N_SNPS, _N_SNPS, _N_RESAMPLES), -np.inf, np.float32)
    if survivors is None:
        return bounds * np.nan
    places = np.ravel_multi_index(survivors[:3], bounds.shape, mode="clip")
    bounds.flat[places] = survivors.bound
    return bounds if len(np.unique(places)) == len(places) else bounds * np.nan


def _failure(gpu: Gpu, kernel: str) -> BackendError:
    return BackendError(
        f"The kernel {kernel} disagrees with the NumPy backend on {gpu.name}, so it was not used. "
        "Run with --backend cpu, and report this with the output of `gpumdr doctor`."
    )
