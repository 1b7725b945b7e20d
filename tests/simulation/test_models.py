"""Simulated data reproduce their models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpumdr
from gpumdr import InputError
from gpumdr.simulation import models

N = 100_000
PUBLISHED = pd.read_csv(Path(models.__file__).with_name("published_models.tsv"), sep="\t", comment="#")


def cells_and_table(study, model=0):
    row = study.truth.iloc[model]
    snps = pd.Index(study.snps["id"]).get_indexer(row.filter(like="snp").dropna())
    cells = np.ravel_multi_index(tuple(study.genotypes.doses(snps)), (3,) * len(snps))
    return cells, np.array(json.loads(row["table"]))


def hardy_weinberg(maf, order):
    return stats.binom.pmf(np.indices((3,) * order), 2, maf).prod(axis=0).ravel()


def assert_drawn_from(cells, weights):
    expected = len(cells) * weights / weights.sum()
    counts = np.bincount(cells, minlength=len(weights))
    assert not counts[expected == 0].any()
    large = expected > 5
    chi_square = ((counts - expected)[large] ** 2 / expected[large]).sum()
    assert stats.chi2.sf(chi_square, large.sum()) > 1e-3


def test_published_tables_have_their_published_prevalence_and_heritability():
    assert len(PUBLISHED) == 78
    for row in PUBLISHED.itertuples():
        truth = gpumdr.simulate(model=row.name, snps=2, samples=50).truth.iloc[0]
        assert truth["prevalence"] == pytest.approx(row.prevalence, abs=1e-4)
        assert truth["heritability"] == pytest.approx(row.heritability, abs=1e-4)


@pytest.mark.parametrize("name", ["marchini_additive", "marchini_threshold", "xor", "pure"])
@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_cases_and_controls_follow_the_solved_table(name, order):
    study = gpumdr.simulate(
        model=name, order=order, heritability=0.03, prevalence=0.2, model_maf=0.4, snps=6, samples=N
    )
    cells, table = cells_and_table(study)
    shares, cases = hardy_weinberg(0.4, order), study.trait.outcome == 1
    assert shares @ table == pytest.approx(0.2, rel=1e-4)
    assert shares @ (table - 0.2) ** 2 / 0.16 == pytest.approx(0.03, rel=1e-4)
    assert cases.sum() == N / 2
    assert_drawn_from(cells[cases], shares * table)
    assert_drawn_from(cells[~cases], shares * (1 - table))


@pytest.mark.parametrize("name", ["velez_01", "velez_44", "gepi20304_Ep2", "recessive"])
def test_a_population_sample_shows_the_penetrance_prevalence_and_heritability(name, tmp_path):
    gpumdr.simulate(model=name, snps=2, samples=N, trait="continuous", out=tmp_path / "people")
    study = gpumdr.simulate(model=name, genotypes=tmp_path / "people", positions="1,2", seed=2)
    cells, table = cells_and_table(study)
    truth, sick = study.truth.iloc[0], study.trait.outcome
    counts = np.bincount(cells)
    penetrance = np.bincount(cells, sick) / counts
    assert (np.abs(penetrance - table) <= 4 * np.sqrt(table * (1 - table) / counts) + 1 / counts).all()
    assert sick.mean() == pytest.approx(truth["prevalence"], abs=0.006)
    assert penetrance[cells].var() / sick.var() == pytest.approx(truth["heritability"], abs=0.008)


def test_marchini_odds_have_the_published_powers():
    powers = {
        "marchini_additive": [0, 1, 2, 1, 2, 3, 2, 3, 4],
        "marchini_multiplicative": [0, 0, 0, 0, 1, 2, 0, 2, 4],
        "marchini_threshold": [0, 0, 0, 0, 1, 1, 0, 1, 1],
    }
    for name, power in powers.items():
        _, table = cells_and_table(gpumdr.simulate(model=name, snps=2))
        effects = np.log(table / (1 - table) * (1 - table[0]) / table[0])
        np.testing.assert_allclose(effects / effects[-1] * power[-1], power, atol=1e-4)


@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_a_pure_model_has_no_lower_order_effect(order):
    _, table = cells_and_table(gpumdr.simulate(model="pure", order=order, snps=5))
    for axis in range(order):
        averaged = np.tensordot(table.reshape((3,) * order), hardy_weinberg(0.3, 1), (axis, 0))
        np.testing.assert_allclose(averaged, 0.1, atol=1e-5)


def test_a_chain_has_pair_effects_and_no_main_effects():
    _, table = cells_and_table(gpumdr.simulate(model="xor_chain", order=3, snps=3))
    shares = hardy_weinberg(0.5, 1)
    pair = table.reshape(3, 3, 3) @ shares
    assert np.ptp(pair) > 0.05
    np.testing.assert_allclose([pair @ shares, shares @ pair], 0.1, atol=1e-5)


@pytest.mark.parametrize("heterogeneity", [False, True])
def test_two_models_combine_as_documented(heterogeneity):
    study = gpumdr.simulate(
        model="velez_36,xor", model_maf=0.4, heterogeneity=heterogeneity, snps=4, samples=N, case_fraction=0.3
    )
    (first, a), (second, b) = cells_and_table(study, 0), cells_and_table(study, 1)
    risk = np.add.outer(a, b).ravel() / 2 if heterogeneity else 1 - np.outer(1 - a, 1 - b).ravel()
    cells, shares, cases = 9 * first + second, hardy_weinberg(0.4, 4), study.trait.outcome == 1
    assert cases.mean() == 0.3
    assert_drawn_from(cells[cases], shares * risk)
    assert_drawn_from(cells[~cases], shares * (1 - risk))


def test_phenocopies_have_the_genotypes_of_controls():
    study = gpumdr.simulate(model="xor", phenocopy=0.2, snps=2, samples=N)
    cells, table = cells_and_table(study)
    mixture = hardy_weinberg(0.5, 2) * (0.8 * table / 0.1 + 0.2 * (1 - table) / 0.9)
    assert_drawn_from(cells[study.trait.outcome == 1], mixture)


@pytest.mark.parametrize(("noise", "kept"), [({}, 1), ({"phenocopy": 0.2}, 0.8), ({"heterogeneity": True}, 0.5)])
def test_a_continuous_trait_has_its_cell_means_and_heritability(noise, kept):
    study = gpumdr.simulate(
        model="pure,marchini_additive", heritability="0.1,0.3", trait="continuous", snps=4, samples=N, **noise
    )
    assert study.trait.outcome.var() == pytest.approx(1, abs=0.02)
    for model, heritability in enumerate([0.1, 0.3]):
        cells, table = cells_and_table(study, model)
        counts = np.bincount(cells)
        means = np.bincount(cells, study.trait.outcome) / counts
        assert (np.abs(means - kept * table) < 4 / np.sqrt(counts)).all()
        assert means[cells].var() == pytest.approx(kept**2 * heritability, abs=0.01)


def test_survival_times_have_their_heritability_hazards_and_censoring():
    common = {"model": "xor", "heritability": 0.2, "trait": "survival", "snps": 2, "samples": N}
    complete = gpumdr.simulate(**common, censoring=0)
    cells, table = cells_and_table(complete)
    assert np.corrcoef(np.log(complete.trait.outcome), table[cells])[0, 1] == pytest.approx(-(0.2**0.5), 0.02)
    trait = gpumdr.simulate(**common, censoring=0.4).trait
    assert trait.event.mean() == pytest.approx(0.6, abs=0.006)
    hazards = np.bincount(cells, trait.event) / np.bincount(cells, trait.outcome)
    np.testing.assert_allclose(np.log(hazards), table * np.pi / np.sqrt(6 * 0.8), atol=0.06)


def test_a_users_table_is_planted_in_the_order_of_the_positions(tmp_path):
    file = tmp_path / "table.txt"
    file.write_text("# rows: the first SNP\n0.1, 0.1, 0.1\n0.1 0.2 0.3\n0.9 0.5 0.1\n")
    study = gpumdr.simulate(model=file, positions="-1,2", snps=5, samples=N)
    doses = study.genotypes.doses([4, 1])
    table = np.array([0.1, 0.1, 0.1, 0.1, 0.2, 0.3, 0.9, 0.5, 0.1])
    assert_drawn_from((3 * doses[0] + doses[1])[study.trait.outcome == 1], hardy_weinberg(0.3, 2) * table)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["0,1;0,25;0\r\n", "0,1\t0,25\t0", '"0.1","0.25","0"', "0.1;.25;0 # Größe", "0.1,\t0.25,\t0"]
)
def test_a_table_from_a_spreadsheet(text, encoding, tmp_path):
    (tmp_path / "table").write_text(text, encoding)
    assert gpumdr.simulate(model=tmp_path / "table", snps=3, samples=50).truth["table"][0] == "[0.1,0.25,0]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1 0.2", "holds 2 numbers"),
        ("0.1 0.2 high", "line 1: 'high'"),
        ("0.1 0.2 0.3\n#DIV/0! 0.2 0.3", "line 2: '#DIV/0!'"),
        ("0.1 0.2 1.5", "holds 1.5"),
        ("0.1 0.1 0.1", "are all the same"),
        ("0.1 nan 0.2", "finite"),
    ],
)
def test_a_bad_table_is_refused(text, message, tmp_path):
    (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=message):
        gpumdr.simulate(model=tmp_path / "table")
