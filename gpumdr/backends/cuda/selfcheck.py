"""Before its first use, each kernel must agree with the NumPy backend on a small study."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Gpu
from gpumdr.backends.cuda.runner import Runner
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Survivors, Tile
from gpumdr.errors import BackendError
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import recount
from gpumdr.tables.screens import Bound, Screen

# Enough for several steps in a run, and for more than one block and one tile each way.
_N_SAMPLES = 700
_N_SNPS = 101
_N_RESAMPLES = 66

_MOST_EXCESS = {Bound.DEVIANCE: 0.02, Bound.K2: 0.04}
"""Bounds that sum logarithms allow more for rounding than the others."""


def check_screen(gpu: Gpu, variant: Variant) -> None:
    genotypes, traits = _study(variant)
    prefix = (0,) * variant.prefixed
    if variant.by_resample:
        tile = Tile(prefix, range(1, 3), range(_N_SNPS), range(_N_RESAMPLES))
    else:
        tile = Tile(prefix, range(1, _N_SNPS), range(_N_SNPS), range(1, 2))
    scan_order = np.arange(_N_SNPS, dtype=np.int32)
    thresholds = np.full((_N_RESAMPLES, 1 + traits.coding.n_held_out), np.inf, np.float32)
    thresholds[:, 0] = -np.inf
    screen, runner = Screen(variant.bound, variant.main_effect), Runner(gpu, genotypes, scan_order)
    expected = _bounds(NumpyBackend(genotypes, scan_order).screen(screen, traits, tile, thresholds, 2**20))
    found = _bounds(runner.screen(variant, traits, tile, thresholds, 2**20))
    finite = np.isfinite(expected)
    excess = (found[finite] - expected[finite]) / (1 + np.abs(expected[finite]))
    close = (excess > -2e-6) & (excess < _MOST_EXCESS.get(variant.bound, 2e-4))
    agrees = close.all() and (found[~finite] == expected[~finite]).all()

    thresholds[:, 0] = np.quantile(expected[finite], np.linspace(0.5, 0.99, _N_RESAMPLES))
    kept = _bounds(runner.screen(variant, traits, tile, thresholds, 2**20))
    if not (agrees and (kept == np.where(found >= thresholds[:, 0], found, -np.inf)).all()):
        raise _failure(gpu, str(variant.kernel))


def check_tabulate(gpu: Gpu, order: int) -> None:
    genotypes, traits = _study(Variant(False, Bound.PEARSON, missing=True))
    rng = np.random.default_rng(order)
    combinations = rng.integers(0, _N_SNPS, (23, order), np.int32)
    resamples = rng.integers(0, _N_RESAMPLES, 23, np.int32)
    found = Runner(gpu, genotypes, np.arange(_N_SNPS, dtype=np.int32)).tabulate(traits, combinations, resamples)
    if not np.array_equal(found.counts, recount(genotypes, traits, combinations, resamples).counts):
        raise _failure(gpu, f"tabulate(order={order})")


def _study(variant: Variant) -> tuple[Genotypes, DigitPlanes]:
    rng = np.random.default_rng(1)
    doses = rng.binomial(2, np.linspace(0.5, 0.05, _N_SNPS)[:, None], (_N_SNPS, _N_SAMPLES)).astype(np.uint8)
    if variant.missing:
        doses[rng.random(doses.shape) < 0.03] = MISSING
    values = rng.normal(size=_N_SAMPLES)
    coding = Coding(
        category=((values > 0.2) & (not variant.continuous)).astype(int),
        n_categories=1 if variant.continuous else 2,
        values=values if variant.continuous else np.abs(values) if variant.weighted else None,
        part=np.arange(_N_SAMPLES) % 3,
        n_parts=3,
        n_held_out=2 * variant.folds,
    )
    permutations = (rng.permutation(_N_SAMPLES) for _ in range(_N_RESAMPLES))
    return Genotypes.from_doses(doses), DigitPlanes.build(coding, permutations, _N_RESAMPLES)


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
