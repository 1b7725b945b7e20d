"""The family measures and scores, against their definitions worked out pair by pair."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpumdr
from gpumdr.errors import InputError
from gpumdr.nulls import svm
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.study.genotypes import MISSING
from gpumdr.study.load import load_study

MATCHED = {"method": "gmdr", "trios": True, "sib_pairs": True, "pheno_name": "trait", "threads": 1}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("families") / "study"
    settings = {"children": "1-4", "untyped_parents": 0.3, "missing": 0.03, "heterogeneity": True}
    gpumdr.simulate(out=prefix, families=70, snps=5, model="xor,xor", **settings)
    return prefix, prefix.with_suffix(".pheno")


def planned(source, **given):
    options = ScanOptions.parse(**given)
    return Plan.of(load_study(source, options), options)


def pairs_of(plan, snps, sources=None):
    """A row for each pair that has all its calls, under a permutation."""
    study = plan.study
    doses = study.genotypes.doses(np.array(snps))
    doses = doses if sources is None else doses[:, np.argsort(sources)]
    cells, coding = ["".join(map(str, column)) for column in doses.T], plan.job.statistic.coding
    pairs = pd.DataFrame({"case": cells[::2], "control": cells[1::2], "family": study.samples["fid"].to_numpy()[::2]})
    pairs["fold"] = 0 if coding.part is None else coding.part[::2]
    pairs["subgroup"] = 0 if study.families.subgroups is None else study.families.subgroups[::2]
    return pairs[~(pairs["case"] + pairs["control"]).str.contains(str(MISSING))]


def in_high(training, tested, least):
    surplus = training["case"].value_counts().sub(training["control"].value_counts(), fill_value=0)
    return (tested[side].isin(surplus.index[surplus >= least]).astype(int) for side in ("case", "control"))


def pdt(training, tested):
    case, control = in_high(training, tested, 0)
    sums = (case - control).groupby(tested["family"]).sum()
    return sums.sum() / np.sqrt((sums**2).sum()) if sums.any() else 0.0


def odds_ratio(training, tested):
    case, control = in_high(training, tested, 0)
    discordant = np.array([(case > control).sum(), (case < control).sum()])
    return np.divide(*discordant + 0.5 * (discordant == 0).any())


def phenomics(training, tested):
    case, control = in_high(training, tested, 1)
    table = [[side.sum(), len(side) - side.sum()] for side in (case, control)]
    sums = (case - control).groupby([tested["subgroup"], tested["family"]]).sum()
    f = stats.f_oneway(*(values for _, values in sums.groupby(level=0))).statistic
    return stats.chi2_contingency(table, correction=False).statistic * f


def over_folds(measure, pairs, n_folds, testing=False):
    sets = [(pairs[pairs["fold"] != fold], pairs[pairs["fold"] == fold]) for fold in range(n_folds)]
    return np.mean([measure(others, own if testing else others) for others, own in sets or [(pairs, pairs)]])


def rows_of(model, order):
    return [int(model[f"snp{place + 1}"].removeprefix("snp")) - 1 for place in range(order)]


@pytest.mark.parametrize(("order", "folds"), [(2, 0), (3, 4), (1, 18)])
def test_pdt(files, order, folds):
    given = MATCHED | {"pheno": files[1], "measure": "pdt", "order": order, "folds": folds, "permutations": 0}
    plan, models = planned(files[0], **given), gpumdr.scan(files[0], top=3, **given).models
    for model in models.to_dict("records"):
        pairs = pairs_of(plan, rows_of(model, order))
        assert model["statistic"] == pytest.approx(over_folds(pdt, pairs, folds))
        assert model["matched_odds_ratio"] == pytest.approx(odds_ratio(pairs, pairs))
        if folds:
            assert model["testing_statistic"] == pytest.approx(over_folds(pdt, pairs, folds, True))
            assert model["testing_matched_odds_ratio"] == pytest.approx(over_folds(odds_ratio, pairs, folds, True))


@pytest.mark.parametrize(("measure", "folds"), [(pdt, None), (phenomics, None), (phenomics, 3)])
def test_the_permuted_maxima(files, measure, folds):
    own = {"subgroup_name": "subgroup", "folds": folds} if measure is phenomics else {"folds": 0}
    given = MATCHED | own | {"pheno": files[1], "measure": measure.__name__, "permutations": 2}
    plan, result = planned(files[0], **given), gpumdr.scan(files[0], **given)
    maxima = [
        max(over_folds(measure, pairs_of(plan, snps, sources), folds or 0) for snps in combinations(range(5), 2))
        for sources in (None, plan.job.permutations[0], plan.job.permutations[1])
    ]
    assert result.models["statistic"][0] == pytest.approx(maxima[0])
    assert sorted(result.summary["permutation_maxima"]) == pytest.approx(sorted(maxima[1:]))


def test_the_effect_is_the_matched_odds_ratio_with_an_error_by_family(files):
    given = MATCHED | {"pheno": files[1], "folds": 0, "permutations": 0}
    plan, model = planned(files[0], **given), gpumdr.scan(files[0], **given).models.iloc[0]
    pairs = pairs_of(plan, rows_of(model, 2))
    case, control = in_high(pairs, pairs, 1)
    only = pd.DataFrame({"case": case > control, "control": case < control}).groupby(pairs["family"]).sum()
    # The delta method on the log of the ratio, with the families as the independent units.
    error = np.linalg.norm(only["case"] / only["case"].sum() - only["control"] / only["control"].sum())
    expected = only["case"].sum() / only["control"].sum() * np.exp(stats.norm.ppf([0.5, 0.025, 0.975]) * error)
    np.testing.assert_allclose(model[["effect", "effect_low", "effect_high"]].astype(float), expected, rtol=1e-5)


@pytest.mark.parametrize("method", ["mbmdr", "regression"])
def test_the_dose_term_of_scores_comes_from_differences_within_pairs(method, tmp_path):
    gpumdr.simulate(out=tmp_path / "s", families=150, children="1-3", snps=4, maf=0.5, trait="continuous")
    given = {"trios": True, "method": method, "permutations": 0, "threads": 1}
    plan, models = planned(tmp_path / "s", **given), gpumdr.scan(tmp_path / "s", **given).models
    for model in models.to_dict("records"):
        a, b = plan.study.genotypes.doses(np.array(rows_of(model, 2))).astype(float)
        design = -np.diff(np.column_stack([a, b, a * b]).reshape(-1, 2, 3), axis=1)[:, 0]
        outcome, inverse = 2 * plan.null.scores[::2], np.linalg.pinv(design)
        influence = pd.Series(inverse[2] * (outcome - design @ inverse @ outcome))
        error = np.linalg.norm(influence.groupby(plan.study.samples["fid"].to_numpy()[::2]).sum())
        assert (model["beta"], model["se"]) == pytest.approx((inverse[2] @ outcome, error))


def test_an_exposure_s_dose_term_is_in_its_own_units(files):
    people, betas = pd.read_csv(files[1], sep="\t"), []
    for unit in (1, 10):
        people["exposure"] = unit * np.random.default_rng(0).normal(size=len(people))
        given = {"pheno": people, "pheno_name": "trait", "env_name": "exposure", "with_": "exposure"}
        betas.append(gpumdr.scan(files[0], sib_pairs=True, permutations=0, threads=1, **given).models["beta"])
    assert betas[0].notna().all()
    np.testing.assert_allclose(betas[0], 10 * betas[1], rtol=1e-4)


def support_vector_residuals(covariates, outcome):
    """Suykens's linear system for the intercept and the multipliers, which at a penalty of 1 are the residuals."""
    points = stats.zscore(covariates)
    kernel = np.exp(-((points[:, None] - points) ** 2).mean(axis=2))
    ones = np.ones((len(outcome), 1))
    system = np.block([[0, ones.T], [ones, kernel + np.eye(len(outcome))]])
    return np.linalg.solve(system, np.append(0, outcome))[1:]


@pytest.mark.parametrize(("n_covariates", "binary"), [(1, False), (2, True), (8, False)])
def test_svm_gmdr(n_covariates, binary):
    rng = np.random.default_rng(0)
    covariates, doses = rng.normal(50, 10, (300, n_covariates)), rng.integers(3, size=(300, 4))
    outcome = np.sin(covariates[:, 0] / 6) + rng.normal(size=300)
    outcome = (outcome > 0) * 1.0 if binary else outcome
    plan = planned(doses, pheno=outcome, covar=covariates, null_model="svm", method="gmdr")
    np.testing.assert_allclose(plan.null.scores, support_vector_residuals(covariates, outcome), atol=1e-6)
    with pytest.raises(InputError, match="there are none"):
        planned(doses, pheno=outcome, null_model="svm", method="gmdr")


def test_a_large_study_s_kernel_is_approximated(monkeypatch):
    monkeypatch.setattr(svm, "MOST_VALUES", 0)
    rng = np.random.default_rng(0)
    covariates, doses = rng.normal(size=(800, 4)), rng.integers(3, size=(800, 4))
    outcome = covariates[:, 0] ** 2 + rng.normal(size=800)
    null = planned(doses, pheno=outcome, covar=covariates, null_model="svm", method="gmdr").null
    assert "256 samples stand in" in null.notes[-1]
    np.testing.assert_allclose(null.scores, support_vector_residuals(covariates, outcome), atol=0.02)


def test_svm_pgmdr_is_fitted_to_the_children(tmp_path):
    gpumdr.simulate(out=tmp_path / "s", families=60, children=2, snps=4, trait="continuous", traits=2)
    children = pd.read_csv(tmp_path / "s.pheno", sep="\t").query("IID.str.contains('child')")
    given = {"pheno_name": "trait", "covar_name": "trait2", "null_model": "svm", "trios": True, "method": "gmdr"}
    scores = planned(tmp_path / "s", pheno=tmp_path / "s.pheno", **given).null.scores
    expected = support_vector_residuals(children[["trait2"]].to_numpy(), children["trait"].to_numpy())
    np.testing.assert_allclose(scores.reshape(-1, 2), np.outer(expected, [1, -1]), atol=1e-6)
