import numpy as np
import pytest
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

from gpumdr.nulls.fits import fit_cox, fit_linear, fit_logistic
from gpumdr.study.collinearity import independent_columns


def sample(n=400, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(n, 3)) * [1, 30, 0.01] + [0, 2000, 0]
    signal = design[:, 0] - 50 * design[:, 2]
    return {
        "design": design,
        "value": signal + rng.normal(size=n),
        "case": (rng.logistic(size=n) < signal - 1).astype(float),
        "time": np.ceil(10 * rng.exponential(np.exp(-signal))),
        "event": rng.random(n) < 0.7,
    }


FITS = {
    "linear": lambda design, data: fit_linear(design, data["value"]),
    "logistic": lambda design, data: fit_logistic(design, data["case"]),
    "cox": lambda design, data: fit_cox(design, data["time"], data["event"]),
}


def test_linear_fit_matches_statsmodels():
    data = sample()
    fit = fit_linear(data["design"], data["value"])
    expected = sm.OLS(data["value"], sm.add_constant(data["design"])).fit()
    np.testing.assert_allclose(fit.coefficients, expected.params[1:], rtol=1e-8)
    np.testing.assert_allclose(fit.standard_errors, expected.bse[1:], rtol=1e-8)
    np.testing.assert_allclose(fit.residuals, expected.resid, atol=1e-9)
    np.testing.assert_allclose(fit.leverages, expected.get_influence().hat_matrix_diag, rtol=1e-8)
    assert fit.log_likelihood == pytest.approx(expected.llf, rel=1e-12)


def test_logistic_fit_matches_statsmodels():
    data = sample()
    fit = fit_logistic(data["design"], data["case"])
    expected = sm.Logit(data["case"], sm.add_constant(data["design"])).fit(disp=False)
    np.testing.assert_allclose(fit.coefficients, expected.params[1:], rtol=1e-7)
    np.testing.assert_allclose(fit.standard_errors, expected.bse[1:], rtol=1e-5)
    np.testing.assert_allclose(fit.residuals, expected.resid_response, atol=1e-9)
    assert fit.log_likelihood == pytest.approx(expected.llf, rel=1e-12)


def test_cox_fit_matches_statsmodels_with_ties():
    data = sample()
    design, time, event = data["design"], data["time"], data["event"]
    fit = fit_cox(design, time, event)
    expected = sm.PHReg(time, design - design.mean(axis=0), event, ties="breslow").fit()
    np.testing.assert_allclose(fit.coefficients, expected.params, rtol=1e-7)
    np.testing.assert_allclose(fit.standard_errors, expected.bse, rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(expected.llf, rel=1e-12)

    risks = np.exp((design - design.mean(axis=0)) @ expected.params)
    steps = np.array([died / risks[time >= when].sum() for when, died in zip(time, event, strict=True)])
    hazard = np.array([steps[time <= when].sum() for when in time])
    np.testing.assert_allclose(fit.residuals, event - risks * hazard, atol=1e-7)


@pytest.mark.parametrize("model", FITS)
def test_collinear_and_constant_columns_change_nothing(model):
    data = sample()
    design = data["design"]
    padded = np.column_stack([np.full(len(design), 0.1), design, design @ [1, 2, 3] + 5])
    plain, fit = FITS[model](design, data), FITS[model](padded, data)
    assert fit.kept.tolist() == independent_columns(padded).tolist() == [False, True, True, True, False]
    np.testing.assert_allclose(fit.coefficients, [0, *plain.coefficients, 0], rtol=1e-8)
    np.testing.assert_allclose(fit.residuals, plain.residuals, atol=1e-9)


@pytest.mark.parametrize("model", FITS)
def test_a_design_may_have_no_columns(model):
    data = sample()
    fit = FITS[model](np.empty((400, 0)), data)
    assert fit.residuals.sum() == pytest.approx(0, abs=1e-9)
    assert fit.log_likelihood < FITS[model](data["design"], data).log_likelihood


def test_a_group_of_cases_only_leaves_the_fit_of_the_rest():
    data = sample()
    group = np.arange(400) < 25
    case = np.where(group, 1, data["case"])
    fit = fit_logistic(np.column_stack([data["design"], group]), case)
    rest = sm.Logit(case[~group], sm.add_constant(data["design"][~group])).fit(disp=False)
    assert fit.log_likelihood == pytest.approx(rest.llf, abs=1e-7)
    np.testing.assert_allclose(fit.residuals, np.r_[np.zeros(25), rest.resid_response], atol=1e-8)


def test_complete_separation_reaches_a_likelihood_of_one():
    design = sample()["design"]
    assert fit_logistic(design, design[:, 0] > 0.3).log_likelihood == pytest.approx(0, abs=1e-3)


def test_a_group_without_events_leaves_the_cox_fit_of_the_rest():
    data = sample()
    group = np.arange(400) < 25
    fit = fit_cox(np.column_stack([data["design"], group]), data["time"], data["event"] & ~group)
    rest = fit_cox(data["design"][~group], data["time"][~group], data["event"][~group])
    assert fit.log_likelihood == pytest.approx(rest.log_likelihood, abs=1e-7)


def test_a_covariate_that_orders_the_deaths_gives_finite_residuals():
    time = np.arange(300.0)
    fit = fit_cox(time[:, None], time, np.ones(300))
    assert np.isfinite(fit.residuals).all()
    assert fit_cox(np.empty((300, 0)), time, np.ones(300)).log_likelihood / 10 < fit.log_likelihood <= 0


@pytest.mark.parametrize("model", FITS)
def test_residuals_do_not_depend_on_blas_threads(model):
    data = sample(30_000)
    with threadpool_limits(1):
        one = FITS[model](data["design"], data).residuals
    with threadpool_limits(2):
        assert np.array_equal(FITS[model](data["design"], data).residuals, one)
