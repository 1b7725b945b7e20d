"""Codes among measurements, repeated rows, exposures, and several traits from one reading."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from gpumdr import InputError
from gpumdr.options.scan import ScanOptions
from gpumdr.study.load import StudyReader, load_study
from tests.study.files import as_frame, doses_of, example, ids, load, write_bed, write_sheet

DOSES, STATUS = example()
RNG = np.random.default_rng(4)
VALUES, AGE = RNG.normal(size=62).round(3), RNG.integers(20, 80, 62)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGE, [-99, -99]),
        (AGE, [999]),
        (AGE, [-1, -1, -3, -3]),
        (AGE, [-999, -999, 9999, 9999]),
        (VALUES, [99.9] * 40),
        (170 + 5 * VALUES, [0, 0]),
        (AGE % 5, [9, 9]),
    ],
)
def test_codes_are_asked_about_and_then_missing(bed, values, codes):
    trait = np.array([*codes, *values[len(codes) :]])
    with pytest.raises(InputError, match=f"for {len(codes)} samples?, far from"):
        load(bed, pheno=trait)
    np.testing.assert_array_equal(
        load(bed, pheno=trait, missing_phenotype=set(codes)).trait.outcome, trait[len(codes) :]
    )
    np.testing.assert_array_equal(load(bed, pheno=trait, missing_phenotype="none").trait.outcome, trait)


def test_ordinary_measurements_raise_no_question(bed):
    rng = np.random.default_rng(0)
    for _ in range(8):
        skewed = rng.lognormal(2, 1, 62)
        traits = [skewed, skewed.round(), rng.poisson(3, 62), rng.integers(-3, 4, 62), skewed.clip(0, 12)]
        for trait in (*traits, np.where(STATUS, 0, skewed), rng.standard_t(2, 62).round(2)):
            assert len(load(bed, pheno=trait, covar={"dose": 100 * STATUS[::-1], "age": AGE}).samples) == 62


def test_plink2s_missing_category_is_not_a_level_called_none(bed):
    study = load(bed, covar={"smoking": ["NONE", "none", *["none", "light", "heavy"] * 20]})
    assert (len(study.samples), study.covariates.columns.tolist()) == (61, ["smoking=light", "smoking=none"])


def test_a_low_call_rate_is_stated(tmp_path):
    doses = example(missing=0)[0]
    assert not any("call rate" in note for note in load(write_bed(tmp_path / "s", doses, STATUS + 1)).notes)
    doses[3, :31] = 3
    assert "at 1 SNP (lowest 50.0%)" in " ".join(load(write_bed(tmp_path / "s", doses, STATUS + 1)).notes)


def test_repeats_are_averaged_once_their_covariates_are_removed(bed, tmp_path):
    rows = pd.DataFrame({"IID": ids() * 3, "trial": np.repeat(["a", "b", "c"], 62), "age": np.tile(AGE, 3)})
    rows["y"] = np.tile(VALUES, 3) + np.repeat([0, 5, 9], 62) + RNG.normal(size=186)
    rows = rows[(rows["trial"] != "c") | (np.tile(VALUES, 3) > 0)]
    rows.sample(frac=1, random_state=0).to_csv(path := tmp_path / "y.csv", index=False)
    study = load(bed, pheno=path, pheno_name="y", covar_name="trial,age", repeats="mean")
    fit = smf.ols("y ~ trial + age", rows).fit()
    expected = (fit.resid + fit.params["age"] * rows["age"]).groupby(rows["IID"]).mean()[ids()]
    np.testing.assert_allclose(study.trait.outcome - study.trait.outcome.mean(), expected - expected.mean(), atol=1e-9)
    assert study.covariates.to_dict("list") == {"age": AGE.tolist()}
    with pytest.raises(InputError, match=r"'trial' .* can only be a covariate"):
        load(bed, pheno=path, pheno_name="y", strata="trial", repeats="mean")


def test_an_exposure_is_scanned_in_thirds_and_keeps_its_values(bed):
    exposure = np.append([np.nan, np.nan], RNG.permutation(60) + 0.5)
    study = load(bed, pheno={"y": STATUS, "dust": exposure}, env_name="dust")
    np.testing.assert_array_equal(doses_of(study)[-1], np.nan_to_num(exposure // 20, nan=3))
    assert study.snps["labels"].iloc[-1] == ("<= 19.5", "19.5 to 39.5", "> 39.5")
    np.testing.assert_array_equal(study.dosages([14, 1]), [exposure, np.where(DOSES[1] == 3, np.nan, DOSES[1])])


def test_each_of_several_traits_is_the_study_that_it_gives_alone(bed, tmp_path):
    columns = {"a": VALUES, "b": STATUS, "c": [np.nan, *VALUES[1:]], "age": AGE}
    options = {"pheno": write_sheet(tmp_path / "y.tsv", **columns), "covar_name": "age", "maf": 0.3}
    reader = StudyReader(bed, ScanOptions.parse(pheno_name="all", **options))
    assert reader.trait_names() == ["a", "b", "c"]
    studies = [reader.study(name) for name in "abc"]
    assert studies[0].genotypes is studies[1].genotypes
    for name, study in zip("abc", studies, strict=True):
        alone = load(bed, pheno_name=name, **options)
        assert (study.notes, study.dropped, study.fingerprints) == (alone.notes, alone.dropped, alone.fingerprints)
        np.testing.assert_array_equal(doses_of(study), doses_of(alone))
    reader = StudyReader(as_frame(DOSES).assign(**columns), ScanOptions.parse(pheno_name=["A", "b", "c", "age"]))
    assert [len(reader.study(name).snps) for name in reader.trait_names()] == [14] * 4


def test_a_trait_is_checked_without_reading_calls(bed):
    reader = StudyReader(bed, ScanOptions.parse(pheno={"a": VALUES, "b": 0 * VALUES + 5}, pheno_name="all", mind=0.5))
    bed.with_suffix(".bed").unlink()
    reader.check("a")
    with pytest.raises(InputError, match="only one value"):
        reader.check("b")


def test_the_size_is_checked_before_calls_are_read_unless_filters_may_shrink_it(bed):
    for filters, expected in (({}, (14, 14)), ({"with_": "rs1"}, (14, 1)), ({"maf": 0.3}, (0, 0))):
        sizes = []
        load_study(bed, ScanOptions.parse(**filters), lambda *size, sizes=sizes: sizes.append(size))
        assert sizes[0] == expected
