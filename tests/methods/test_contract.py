"""What the engine relies on: finite values that depend on their own table, and screens that drop nothing."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumdr.tables import bounds
from gpumdr.tables.coding import Tables
from gpumdr.tables.screens import Bound
from tests.methods.variants import (
    VARIANTS,
    Variant,
    all_combinations,
    random_study,
    scores,
    set_up,
    tables_of,
)

UNSCREENED = [
    Variant("rmdr"),
    *(Variant("mdr", measure=name) for name in ("weighted-balanced-accuracy", "fisher", "f-measure", "gamma")),
    *(Variant("mdr", measure=name) for name in ("gmean-precision", "predictive-summary", "somers-d", "nmi-transpose")),
    Variant("ordmdr", "ordinal"),
]


def rows(tables, chosen):
    return Tables(tables.order, *(None if part is None else part[chosen] for part in tables[1:]))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("folds", [0, 10])
def test_a_score_does_not_depend_on_its_batch(variant, folds):
    study = random_study(1, variant.kind, n_snps=7)
    method = set_up(study, **variant.options(folds))
    copy = pickle.loads(pickle.dumps(method))
    for order in (1, 2, 3):
        tables = tables_of(study, method.coding, all_combinations(study, order))
        together = scores(method, tables)
        alone = np.concatenate([scores(copy, rows(tables, [row])) for row in range(len(together))])
        assert together.shape == (len(together), 1 + method.coding.n_held_out)
        assert together.tobytes() == alone.tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("folds", [0, 3])
def test_empty_cells_classes_tables_and_batches(variant, folds):
    study = random_study(2, variant.kind, n_samples=30, n_snps=9, missing=0.6)
    method = set_up(study, **variant.options(folds))
    tables = tables_of(study, method.coding, all_combinations(study, 3))
    sizes = tables.counts.sum(axis=(1, 2, 3))
    assert {0, 1, 2, 3} <= set(sizes)
    values = scores(method, tables)
    assert np.isfinite(values).all()
    assert (values[sizes <= 1] == values[sizes == 0][0]).all()
    assert all(np.isfinite(column).all() for column in method.describe(tables).columns.values())
    assert scores(method, rows(tables, slice(0))).shape == (0, values.shape[1])
    assert method.describe(rows(tables, slice(0))).labels.shape == (0, 27)


def limits(screen, tables, n_held_out):
    """[table, training set]: the screen's definition, without rounding to fixed point."""

    def by_category(parts):
        total = parts.sum(axis=1, keepdims=True)
        return np.moveaxis(total - parts[:, :n_held_out] if n_held_out else total, 2, 0)

    def as_cube(cells):
        cells = np.pad(cells, [(0, 0)] * 3 + [(0, max(0, 9 - cells.shape[-1]))])
        return cells.reshape(*cells.shape[:-1], -1, 3, 3)

    counts = as_cube(by_category(tables.counts))
    weights = counts if tables.sums is None else as_cube(by_category(tables.sums))
    if screen.bound == Bound.T_RATIO:
        return bounds.t_ratio(counts[0], weights[0], by_category(tables.squares)[0], screen.main_effect, 0, joint=True)
    return {
        Bound.PEARSON: lambda: bounds.pearson(*counts),
        Bound.ACCURACY: lambda: bounds.accuracy(*weights, 0),
        Bound.DEVIANCE: lambda: bounds.deviance(*counts, screen.main_effect),
        Bound.K2: lambda: bounds.k2(*counts),
    }[screen.bound]()


@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant not in UNSCREENED], ids=str)
@given(
    seed=st.integers(0, 1000),
    n_samples=st.sampled_from([31, 60, 400]),
    missing=st.sampled_from([0, 0.02, 0.3]),
    effect=st.sampled_from([0, 2, 50]),
    case_share=st.sampled_from([0.17, 0.5, 0.8]),
    folds=st.sampled_from([0, 2, 5]),
    order=st.integers(1, 4),
)
def test_the_screen_bounds_the_statistic(variant, seed, n_samples, missing, effect, case_share, folds, order):
    study = random_study(seed, variant.kind, n_samples, 8, missing, effect, case_share, maf=(0.02, 0.5))
    method = set_up(study, **variant.options(folds, order=order))
    tables = tables_of(study, method.coding, all_combinations(study, order))
    bound = limits(method.screen(order), tables, method.coding.n_held_out)
    if method.coding.n_held_out:
        bound = np.column_stack([bound.mean(axis=1), bound])
    assert (bound + 1e-8 * (1 + abs(bound)) >= method.to_bound(scores(method, tables))).all()
    needed = method.to_bound(np.array([-np.inf, -1, 0, 0.5, 1, 30, np.inf]))
    assert (needed[1:] >= needed[:-1]).all()


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_screens_are_tight_enough_to_matter(variant):
    study = random_study(3, variant.kind, n_samples=600, n_snps=40, missing=0, effect=0, case_share=0.5)
    method = set_up(study, **variant.options())
    if variant in UNSCREENED:
        assert method.screen(2) is None
        return
    tables = tables_of(study, method.coding, all_combinations(study, 2))
    needed = method.to_bound(scores(method, tables).max())
    assert np.mean(limits(method.screen(2), tables, 0) >= needed) < 0.1
