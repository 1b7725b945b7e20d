"""The float32 bounds alone, on thousands of tables too large to emulate, against their float64 definition."""

import ctypes
from functools import cache

import numpy as np
import pytest

from cuda_tools.emulator import build, run_grid
from gpumdr.backends.cuda.sources import layout, read
from gpumdr.readers.limits import MAX_SAMPLES
from gpumdr.tables import bounds
from gpumdr.tables.screens import MainEffect

N_TABLES = 1500
ERROR = 25.0

HARNESS = """
extern "C" void bound(const Table* tables, const TrainingSet* sets, int n_tables, int n_prefix_cells, float error,
                      float* results) {
  for (int index = 0; index < n_tables; ++index, tables += n_prefix_cells) {
    Table pair = {};
    for (int cell = 0; cell < 9 * n_prefix_cells; ++cell) {
      Cell& sum = pair.at[cell / 3 % 3][cell % 3];
      sum = sum + tables[cell / 9].at[cell / 3 % 3][cell % 3];
    }
    Bound bound;
    bound.start(pair);
    for (int prefix_cell = 0; prefix_cell < n_prefix_cells; ++prefix_cell) bound.add(tables[prefix_cell], sets[index]);
    results[index] = bound.finish(sets[index], {pair.total(), 0.0f, error, n_prefix_cells == 3});
  }
}"""

DEFINITIONS = {
    "Pearson<true, true>": lambda n, s, _: bounds.pearson(n - s, s),
    "Pearson<true, false>": lambda n, s, _: bounds.pearson(n - s, s),
    "Pearson<false, true>": lambda n, s, _: bounds.pearson(n - s, s),
    "Accuracy<false>": lambda n, s, _: bounds.accuracy(n - s, s, ERROR),
    "Deviance<MainEffect::kNone, kPrefixed>": lambda n, s, _: bounds.deviance(n - s, s, MainEffect.NONE),
    "Deviance<MainEffect::kLevels, kPrefixed>": lambda n, s, _: bounds.deviance(n - s, s, MainEffect.LEVELS),
    "K2<kPrefixed>": lambda n, s, _: bounds.k2(n - s, s),
    "TRatio<MainEffect::kNone, kPrefixed>": lambda n, s, squares: bounds.t_ratio(n, s, squares, MainEffect.NONE, ERROR),
    "TRatio<MainEffect::kDose, kPrefixed>": lambda n, s, squares: bounds.t_ratio(n, s, squares, MainEffect.DOSE, ERROR),
    "TRatio<MainEffect::kLevels, kPrefixed>": lambda n, s, squares: bounds.t_ratio(
        n, s, squares, MainEffect.LEVELS, ERROR
    ),
    "JointTRatio": lambda n, s, squares: bounds.t_ratio(n, s, squares, MainEffect.LEVELS, ERROR, joint=True),
}


@cache
def compiled(name, prefixed):
    run_grid()
    text = f'#include "shim.h"\n{read("bounds.cuh")}\n'
    text += f"constexpr bool kPrefixed = {prefixed:d};\nusing Bound = {name};"
    # A GPU's compiler fuses multiplications with additions, and so does this one when it optimises.
    return build(text + HARNESS, ["-O2"]).bound


def random_tables(rng, n_samples, n_prefix_cells, continuous):
    """Even or very uneven cells and classes, with no effect, a strong main effect or a strong joint one."""
    shape = N_TABLES, n_prefix_cells, 3, 3
    per_table = N_TABLES, 1, 1, 1
    weights = rng.gamma(rng.choice([0.1, 5], per_table), size=shape).reshape(N_TABLES, -1) + 1e-12
    n = rng.multinomial(n_samples, weights / weights.sum(axis=1, keepdims=True)).reshape(shape)
    effects = rng.choice([0, 0, 3], per_table) * np.arange(3) + rng.choice([0, 0, 0.01, 30], per_table) * (
        rng.normal(size=shape)
    )
    if not continuous:
        odds = np.exp(effects + rng.choice([0, -3, 3, -9, 9], per_table))
        return n, rng.binomial(n, odds / (1 + odds)), np.zeros(N_TABLES)
    # The scale keeps every sum within an int32, as `FixedPoint` does.
    scale = 2**29 / n_samples / (4 + np.abs(effects).max(axis=(1, 2, 3), keepdims=True))
    s = np.rint(scale * (n * effects + np.sqrt(n) * rng.normal(size=shape))).astype(int)
    within = rng.choice([1, 1e-6], N_TABLES) * n_samples * scale.ravel() ** 2
    return n, s, (s**2.0 / np.maximum(n, 1)).sum(axis=(1, 2, 3)) + within


@pytest.mark.parametrize(
    ("name", "n_prefix_cells"), [(name, n) for name in DEFINITIONS for n in (1, 3, 27) if n == 1 or "Joint" not in name]
)
@pytest.mark.parametrize("n_samples", [12, 4000, MAX_SAMPLES])
def test_rounding_only_raises_a_bound(name, n_prefix_cells, n_samples):
    rng = np.random.default_rng([n_prefix_cells, n_samples])
    n, s, squares = random_tables(rng, n_samples, n_prefix_cells, "TRatio" in name)
    sets = np.zeros(N_TABLES, layout("screen", "TrainingSet").dtype)
    sets["n"], sets["s"], sets["squares"] = n_samples, s.sum(axis=(1, 2, 3)), squares
    # With missing calls, the training set's rate is not the complete cases'.
    sets["rate"] = sets["s"] / n_samples * (rng.choice([1, 0.99, 0.5], N_TABLES) if "<false" in name else 1)
    tables, found = np.stack([n, s], axis=-1).astype(np.int32), np.empty(N_TABLES, np.float32)
    compiled(name, n_prefix_cells > 1)(
        tables.ctypes, sets.ctypes, N_TABLES, n_prefix_cells, ctypes.c_float(ERROR), found.ctypes
    )
    exact = DEFINITIONS[name](n.astype(float), s.astype(float), squares)
    assert (found >= exact).all()
    finite = np.isfinite(found)
    excess = (found[finite] - exact[finite]) / (1 + np.abs(exact[finite]))
    assert not finite.any() or np.median(excess) < 0.05 + 1e-5 * n_samples
