"""MB-MDR against the recorded output of MB-MDR 4.4.1, and against its formulas on hard tables."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from typer.testing import CliRunner

import gpumdr
from gpumdr.cli.app import app
from gpumdr.tables.coding import Tables
from tests.studies import make_study, random_doses, statistic_of

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = pd.read_csv(REFERENCE / "cases.tsv", sep="\t")


@pytest.mark.parametrize("case", list(CASES.itertuples()), ids=CASES["case"])
def test_recorded_results_through_the_command_line(case, tmp_path):
    options = {
        name: getattr(case, name) for name in ("trait", "order", "adjust", "min_cell", "cell_alpha", "transform")
    }
    options |= {"pheno_name": "T", "event_name": "E"} if case.trait == "survival" else {"pheno_name": "Y"}
    options |= {"permutations": 0, "out": tmp_path / "result"}
    if isinstance(case.covariates, str):
        options["covar_name"] = case.covariates
    options["null_model"] = "glm"
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    run = CliRunner().invoke(app, ["scan", str(REFERENCE / "inputs" / case.input), *arguments])
    assert run.exit_code == 0, run.exception

    snps = [f"snp{place + 1}" for place in range(case.order)]
    expected = pd.read_csv(REFERENCE / "expected" / f"{case.case}.tsv", sep="\t").set_index(snps)
    found = pd.read_csv(tmp_path / "result.tsv", sep="\t").set_index(snps)
    # That program also lists SNPs without variation, which gpumdr drops.
    calls = pd.read_csv(REFERENCE / "inputs" / case.input, sep=" ", na_values=-9)
    constant = calls.columns[calls.nunique() < 2]
    expected = expected[~expected.index.to_frame().isin(constant).any(axis=1)]
    assert sorted(found.index) == sorted(expected.index)
    found = found.loc[expected.index]
    error = (found["statistic"] - expected["statistic"]).abs() / np.maximum(1, expected["statistic"])
    assert error.max() <= case.tolerance
    if "model" in expected:
        assert found["model"].tolist() == expected["model"].tolist()


def by_definition(n, cases):
    """The codominant binary statistic, with a general optimiser for the logistic fit."""
    levels = np.array(list(product(range(3), repeat=round(np.log(len(n)) / np.log(3)))))
    design = np.column_stack([np.ones(len(n)), levels == 1, levels == 2])

    def loss(beta):
        eta = design @ beta
        p = special.expit(eta)
        return n @ np.logaddexp(0, eta) - cases @ eta, design.T @ (n * p - cases)

    fit = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, method="BFGS", options={"gtol": 1e-9})
    p = special.expit(design @ fit.x)
    weights, residuals = n * p * (1 - p), cases - n * p
    root = np.sqrt(weights)

    def test(z):
        left = root * z - (root[:, None] * design) @ np.linalg.lstsq(root[:, None] * design, root * z)[0]
        return (z @ residuals) ** 2 / (left @ left) if left @ left > 1e-8 else 0

    labelled = (n >= 10) & (np.array([test(z) for z in np.eye(len(n))]) >= stats.chi2.isf(0.1, 1))
    pooled = max(test(1.0 * (labelled & (sign * residuals > 0))) for sign in (1, -1))
    pearson = stats.chi2_contingency([cases[n > 0], (n - cases)[n > 0]], correction=False).statistic
    return min(pooled, pearson)


@pytest.mark.parametrize("order", [2, 3])
def test_sparse_and_separated_tables(order):
    rng = np.random.default_rng(order)
    n = rng.poisson(rng.choice([0, 1, 15, 300], (120, 3**order)))
    cases = rng.binomial(n, rng.choice([0, 0, 0.02, 0.5, 1], n.shape))
    n, cases = (side[(cases.sum(axis=1) > 0) & (cases.sum(axis=1) < n.sum(axis=1))] for side in (n, cases))
    method = statistic_of(make_study(random_doses(rng, 3, 10), np.arange(10) % 2))

    def score(rows):
        return method.score(Tables(order, np.stack([n - cases, cases], axis=1)[rows, None] * 1.0))[:, 0]

    expected = [by_definition(*table) for table in zip(n, cases, strict=True)]
    assert np.count_nonzero(expected) > len(expected) / 4
    np.testing.assert_allclose(score(slice(None)), expected, rtol=2e-3, atol=1e-3)
    assert score(slice(None)).tolist() == [score([row])[0] for row in range(len(n))]


def test_a_perfect_fit_ranks_first_and_is_a_number():
    doses = random_doses(np.random.default_rng(1), 12, 500, maf=(0.3, 0.5))
    study = make_study(doses, 0.3 + 1.7 * ((doses[4] == 1) ^ (doses[9] == 1)), "continuous")
    best = gpumdr.scan(study, permutations=19, top=3).models.iloc[0]
    assert (best["snp1"], best["snp2"], best["p_adjusted"]) == ("S4", "S9", 0.05)
    assert 1e10 < best["statistic"] < np.inf
