"""What a trait's values mean, and what is left of it after covariates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from gpumdr import InputError
from tests.studies import null_of
from tests.study.files import doses_of, example, load, planned, write_bed, write_sheet

DOSES, STATUS = example()
RNG = np.random.default_rng(2)
VALUES, AGE = RNG.normal(size=62).round(1), RNG.uniform(20, 70, 62)
SITE = np.array(["north", "south", "west"])[np.arange(62) % 7 % 3]


def spelled(control, case, *first):
    """The status in other codes, with the first samples' replaced."""
    return [*first, *np.array([control, case], object)[STATUS[len(first) :]]]


@pytest.mark.parametrize(
    ("values", "options", "n_missing"),
    [
        (spelled(1, 2, "NONE", -9, "NA"), {}, 3),
        (spelled(0, 1, -9, "NA", ""), {}, 3),
        (spelled("1.0", "2.0"), {}, 0),
        (spelled(1, 2, *[0] * 10), {"trait": "binary"}, 10),
        (spelled(0, 1, 9), {"missing_phenotype": 9}, 1),
        (spelled(0, 1), {"one": True}, 0),
        (spelled(2, 1), {"case": 1}, 0),
        (spelled(-1, 1, "NA"), {"case": "1"}, 1),
        (spelled("Control", "CASE", "NA", "unknown"), {}, 2),
        (spelled("no", "yes", "-9"), {}, 1),
        (spelled("FALSE", "TRUE"), {}, 0),
        (spelled("unaffected", "affected"), {}, 0),
        (spelled("red", "blue", "lost"), {"case": "Blue", "missing_phenotype": "lost"}, 1),
    ],
)
def test_binary_codings(bed, tmp_path, values, options, n_missing):
    study = load(bed, pheno=write_sheet(tmp_path / "y.tsv", y=values), **options)
    assert study.trait.kind == "binary"
    np.testing.assert_array_equal(study.trait.outcome, STATUS[n_missing:])
    np.testing.assert_array_equal(doses_of(study), DOSES[:, n_missing:])
    assert sum(study.dropped["samples"].values()) == n_missing
    assert any("= case" in note for note in study.notes)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (spelled(1, 2, *[0] * 7), {}, "7 zeros in 62. Pass --trait binary .* --trait ordinal"),
        (spelled(0, 1, 9), {}, "holds only 0, 1, 9"),
        (spelled(-1, 1), {}, "--case"),
        (spelled(1, 2, 0), {"case": 2}, "only one value can be the control"),
        (spelled(1, 2), {"case": 3}, "--case is '3'"),
        (spelled(1, 2), {"one": True}, "line 4.* --1 expects 0 and 1"),
        (spelled(0, 1), {"one": True, "case": 1}, "Drop one"),
        (spelled("red", "blue"), {}, "Say which is the case"),
        (spelled("red", "blue"), {"case": "green"}, "Say which is the case"),
        (spelled("control", "case", "maybe"), {"case": "case"}, "must have two"),
        (spelled(2, 2), {}, "only one class"),
        (spelled("case", "case"), {}, "only one class"),
        (spelled(3.5, 3.5), {}, "only one value"),
        (spelled("NA", -9), {}, "missing for every sample"),
        (VALUES, {"trait": "binary"}, "is no status"),
        (VALUES, {"trait": "ordinal"}, "at most 20"),
        (VALUES, {"trait": "continuous", "case": 1}, "code a binary trait"),
        (VALUES, {"trait": "survival"}, "--event-name"),
        (VALUES, {"pheno_name": "z"}, "no such column.* has 'y'"),
        (STATUS, {"transform": "rank"}, "would change nothing"),
    ],
)
def test_unclear_traits_are_refused(bed, tmp_path, values, options, message):
    with pytest.raises(InputError, match=message):
        planned(bed, pheno=write_sheet(tmp_path / "y.tsv", y=values), **options)


def test_zero_and_one_in_a_fam_need_the_flag(tmp_path):
    prefix = write_bed(tmp_path / "s", DOSES, STATUS)
    with pytest.raises(InputError, match="Pass --1"):
        load(prefix)
    np.testing.assert_array_equal(load(prefix, one=True).trait.outcome, STATUS)


def test_a_missing_status_is_no_control_when_the_cases_were_not_genotyped(bed, tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=[0] * 3 + [1] * 59 + [2] * 5)
    with pytest.raises(InputError, match="only one class"):
        load(bed, pheno=pheno, trait="binary")


def test_continuous_and_ordinal_traits(tmp_path):
    study = load(write_bed(tmp_path / "s", DOSES, [-9, 0, *VALUES[2:]]))
    assert study.trait.kind == "continuous"
    np.testing.assert_array_equal(study.trait.outcome, [0, *VALUES[2:]])
    grades = np.arange(62) % 3
    study = load(tmp_path / "s", pheno=np.array([0, 5, 10])[grades], trait="ordinal")
    assert study.trait.kind == "ordinal"
    np.testing.assert_array_equal(study.trait.outcome, grades)


@pytest.mark.parametrize(("outcome", "model"), [(STATUS, sm.Logit), (VALUES, sm.OLS)])
def test_covariates_leave_residuals(bed, tmp_path, outcome, model):
    age = np.where(np.arange(62) == 0, np.nan, AGE)
    covar = write_sheet(tmp_path / "c.tsv", age=age, same=[0.1] * 62, site=SITE, months=12 * AGE, lab=["a"] * 62)
    study = load(bed, pheno=outcome, covar=covar)
    design = np.column_stack([np.ones(62), AGE, SITE == "south", SITE == "west"])[1:]
    fit = model(outcome[1:], design).fit()
    np.testing.assert_allclose(null_of(study).scores, outcome[1:] - fit.predict(), atol=1e-9)
    np.testing.assert_array_equal(study.trait.outcome, outcome[1:])
    assert null_of(study).kind == "continuous"
    assert study.covariates.columns.tolist() == ["age", "site=south", "site=west"]
    assert study.dropped["samples"] == {"without 'age'": 1}
    assert any("'same', 'months', 'lab=a'" in note for note in study.notes)


def test_constant_covariates_leave_the_trait_binary(bed):
    assert planned(bed, covar=np.ones(62)).null.kind == "binary"


def test_a_category_of_cases_only_gets_residuals_of_zero(bed):
    clinic = (STATUS == 1) & (np.arange(62) < 20)
    values = planned(bed, covar=clinic).null.scores
    np.testing.assert_allclose(values, np.where(clinic, 0, STATUS - STATUS[~clinic].mean()), atol=1e-8)


@pytest.mark.parametrize(("outcome", "copy"), [(STATUS, 1 - STATUS), (STATUS, STATUS + AGE / 100), (AGE, AGE.round(1))])
def test_a_covariate_that_reproduces_the_trait_is_refused(bed, outcome, copy):
    with pytest.raises(InputError, match=r"reproduce the trait.*'copy'"):
        planned(bed, pheno=outcome, covar={"other": VALUES, "copy": copy})


@pytest.mark.parametrize("spelling", ["North", "north."])
def test_a_second_spelling_of_a_category_is_refused(bed, spelling):
    with pytest.raises(InputError, match="another spelling"):
        load(bed, covar=[spelling, *SITE[1:]])


def test_the_missing_code_holds_for_covariates_unless_it_is_zero(bed):
    smoker = np.arange(62) % 2
    assert len(load(bed, covar=[-999, *smoker[1:]], missing_phenotype=-999).samples) == 61
    assert len(load(bed, covar=smoker, missing_phenotype=0).samples) == 62


def test_a_column_of_labels_is_no_covariate(bed):
    with pytest.raises(InputError, match="it has 62 values"):
        load(bed, covar={"barcode": [f"b{index}" for index in range(62)]})


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), ("alive", "dead")])
def test_survival_gives_martingale_residuals(bed, codes):
    time = AGE.round(-1)
    study = load(bed, pheno={"t": time, "e": spelled(*codes)}, event_name="e")
    steps = STATUS / (time[None] >= time[:, None]).sum(axis=1)
    nelson_aalen = (time[None] <= time[:, None]) @ steps
    assert (study.trait.kind, null_of(study).adjusted) == ("survival", True)
    np.testing.assert_allclose(null_of(study).scores, STATUS - nelson_aalen, atol=1e-12)
    np.testing.assert_array_equal(study.trait.event, STATUS)


@pytest.mark.parametrize(
    ("time", "event", "options", "message"),
    [
        (VALUES, STATUS, {}, "negative time"),
        (AGE, 0 * STATUS, {}, "no event"),
        (AGE, np.arange(62) % 3, {}, "both 0 and 2"),
        (AGE, STATUS, {"covar_name": "e"}, "reproduce the trait"),
        (AGE, STATUS, {"trait": "continuous"}, "is for survival traits"),
    ],
)
def test_bad_survival_traits_are_refused(bed, time, event, options, message):
    with pytest.raises(InputError, match=message):
        planned(bed, pheno={"t": time, "e": event}, pheno_name="t", event_name="e", **options)


def test_ranks_are_taken_after_covariates_and_keep_ties(bed):
    residuals = VALUES - pd.Series(VALUES).groupby(SITE).transform("mean")
    ranks = stats.rankdata(residuals.round(9))
    assert len(set(ranks)) < len(ranks)
    np.testing.assert_array_equal(planned(bed, pheno=VALUES, covar=SITE, transform="rank").null.scores, ranks)
    scores = planned(bed, pheno=VALUES, covar=SITE, transform="rank-normal").null.scores
    np.testing.assert_allclose(stats.norm.cdf(scores), (ranks - 0.375) / 62.25)


def test_factors_follow_the_snps(bed):
    pheno = {"y": STATUS, "site": SITE, "dose": [np.nan] + [10, 9] * 30 + [9]}
    study = load(bed, pheno=pheno, env_name="site,dose", with_="site")
    factors = study.snps[14:]
    assert factors[["id", "chr", "pos"]].to_numpy().tolist() == [["site", "0", 0], ["dose", "0", 0]]
    assert factors["labels"].tolist() == [("north", "south", "west"), ("9", "10", "")]
    np.testing.assert_array_equal(doses_of(study), [*DOSES, np.arange(62) % 7 % 3, [3] + [1, 0] * 30 + [0]])
    assert np.flatnonzero(study.required).tolist() == [14]
    with pytest.raises(InputError, match="2 to 15 levels, but the column 'town'"):
        load(bed, pheno={"y": STATUS, "town": list("abcdefghijklmopq" * 4)[:62]}, env_name="town")
