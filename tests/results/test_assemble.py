"""The columns of a result, against counts made directly from the doses."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gpumdr.pipeline import assemble as assembly
from gpumdr.study.genotypes import MISSING
from tests.results.scans import result_of
from tests.studies import make_study, random_doses


def random_study(kind="binary", n_snps=6, n_samples=333, seed=0):
    rng = np.random.default_rng(seed)
    doses = random_doses(rng, n_snps, n_samples, missing=0.05, maf=(0.1, 0.5))
    outcome = rng.integers(0, 2, n_samples) if kind == "binary" else 50 + rng.normal(size=n_samples)
    study = make_study(doses, outcome, kind)
    assert study.genotypes.flipped.any() and not study.genotypes.flipped.all()
    return study, doses


def rows_in(model, order):
    return [int(model[f"snp{place + 1}"][1:]) for place in range(order)]


@pytest.mark.parametrize("kind", ["binary", "continuous"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_cells_count_doses_of_the_counted_allele(kind, order):
    study, doses = random_study(kind)
    result, outcome = result_of(study, order=order), study.trait.outcome
    for model in result.models.to_dict("records"):
        own, cells = doses[rows_in(model, order)], result.cells_of(model["rank"], order)
        assert model["model"] == "".join(cells["label"])
        assert model["n"] == (own != MISSING).all(axis=0).sum()
        assert model["smallest_cell"] == cells["n"][cells["n"] > 0].min()
        for wanted, cell in zip(np.ndindex((3,) * order), cells.to_dict("records"), strict=True):
            inside = np.equal(own.T, wanted).all(axis=1)
            assert cell["n"] == inside.sum()
            for place, dose in enumerate(wanted, 1):
                assert (cell[f"dose{place}"], cell[f"genotype{place}"]) == (dose, ["G/G", "G/A", "A/A"][dose])
            if kind == "binary":
                assert cell["cases"] == outcome[inside].sum()
            elif inside.any():
                assert cell["mean"] == pytest.approx(outcome[inside].mean())


def test_the_high_cell_is_named_by_the_counted_allele_when_that_is_the_major_one():
    rng = np.random.default_rng(1)
    doses = rng.binomial(2, [[0.7], [0.3]], (2, 2000)).astype(np.uint8)
    risk = np.where((doses[0] == 2) & (doses[1] == 1), 0.9, 0.1)
    result = result_of(make_study(doses, rng.random(2000) < risk), adjust="none")
    assert result.models["model"][0].index("H") == 3 * 2 + 1
    cell = result.cells.iloc[7]
    rest = result.cells.drop(7)[["cases", "controls"]].sum()
    assert cell["odds_ratio"] == pytest.approx(stats.fisher_exact([cell[["cases", "controls"]], rest])[0])


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_single_snp_columns(kind):
    study, doses = random_study(kind)
    result, outcome = result_of(study), study.trait.outcome
    p_values = []
    for own in doses:
        called = own != MISSING
        r, p = stats.pearsonr(own[called], outcome[called])
        p_values.append(stats.chi2.sf(called.sum() * r**2, 1) if kind == "binary" else p)
    for model in result.models.to_dict("records"):
        rows = rows_in(model, 2)
        both = doses[rows][:, (doses[rows] != MISSING).all(axis=0)]
        assert model["r2"] == pytest.approx(np.corrcoef(both)[0, 1] ** 2)
        for place, row in enumerate(rows, 1):
            frequency = doses[row][doses[row] != MISSING].mean() / 2
            assert model[f"maf{place}"] == pytest.approx(min(frequency, 1 - frequency))
            assert model[f"minus_log10_p{place}"] == pytest.approx(-np.log10(p_values[row]), rel=1e-4)
    inflation = np.median(stats.chi2.isf(p_values, 1)) / stats.chi2.median(1)
    assert result.summary["inflation_factor"] == pytest.approx(inflation, abs=1e-3)


def test_an_overwhelming_association_stays_a_number():
    doses = random_doses(np.random.default_rng(0), 2, 20_000, maf=(0.4, 0.5))
    for outcome, kind in ((doses[0] > 0, "binary"), (doses[0], "continuous")):
        assert 1000 < result_of(make_study(doses, outcome, kind)).models["minus_log10_p1"][0] < np.inf


def test_several_orders_share_one_table():
    result = result_of(random_study()[0], threshold=5, order="1-3")
    models = result.models
    fixed = ["rank", "snp1", "snp2", "snp3", "statistic", "p_adjusted", "verdict", "model", "n", "order"]
    assert list(models)[:10] == fixed
    assert models["order"].tolist() == [1] * 6 + [2] * 15 + [3] * 20
    assert models["rank"].tolist() == [*range(1, 7), *range(1, 16), *range(1, 21)]
    assert models["snp3"].isna().tolist() == (models["order"] < 3).tolist()
    assert result.summary["threshold"] == {"1": 5, "2": 5, "3": 5}
    assert result.summary["combinations"] == 41


def test_batches_change_nothing(monkeypatch):
    study = random_study()[0]
    whole = result_of(study, method="mdr", explicit_test=True, permutations=19)
    monkeypatch.setattr(assembly, "CELLS_AT_ONCE", 36)
    batched = result_of(study, method="mdr", explicit_test=True, permutations=19)
    assert whole.models["p_explicit"].between(0.05, 1).all()
    pd.testing.assert_frame_equal(batched.models, whole.models)
    pd.testing.assert_frame_equal(batched.cells, whole.cells)


def test_cells_show_the_trait_as_measured_when_residuals_are_scanned():
    study, _ = random_study()
    adjusted = result_of(study, scores=study.trait.outcome - 0.5)
    cells = adjusted.cells[adjusted.cells["n"] > 0]
    np.testing.assert_allclose(cells["adjusted_mean"], cells["cases"] / cells["n"] - 0.5, atol=1e-12)


def test_a_scan_without_models_has_empty_tables():
    result = result_of(random_study()[0], threshold=5, chosen=[])
    assert result.models.empty and result.cells.empty and "verdict" in result.models


def test_assembling_imports_nothing_slow():
    program = (
        "import sys, gpumdr.pipeline.assemble, gpumdr.results.files;"
        "assert not {'scipy.stats', 'statsmodels', 'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
