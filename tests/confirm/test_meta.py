import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import gpumdr
from gpumdr import InputError
from gpumdr.confirm.meta_analysis import combine
from tests.cli.commands import run as command
from tests.reporting.test_report import Page
from tests.study.files import write_bed, write_sheet

N_SNPS, N_SAMPLES = 10, 3000
HALVES = slice(0, 1500), slice(1500, None)
OPTIONS = {"method": "regression", "permutations": 0, "threads": 1, "null_model": "glm"}


def cohort(prefix, samples=slice(None), kind="continuous", swapped=(), alleles=None, snps=slice(None), **options):
    """Part of one study, in which SNPs 0 and 1 interact. A swapped SNP counts its other allele."""
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.3, (N_SNPS, N_SAMPLES))
    liability = 0.4 * doses[0] * doses[1] - 0.2 * doses[0] + rng.normal(size=N_SAMPLES)
    trait = liability if kind == "continuous" else 1 + (liability > 0)
    names = np.array([list((alleles or {}).get(snp, "AG")) for snp in range(N_SNPS)])
    for snp in swapped:
        doses[snp], names[snp] = 2 - doses[snp], names[snp, ::-1]
    facts = {
        "sid": np.char.add("rs", np.arange(N_SNPS).astype(str)),
        "chromosome": np.arange(1, N_SNPS + 1).astype(str),
    }
    facts |= {"allele_1": names[:, 0], "allele_2": names[:, 1]}
    write_bed(prefix, doses[snps, samples], trait[samples], **{name: its[snps] for name, its in facts.items()})
    return gpumdr.scan(prefix, out=prefix, force=True, **OPTIONS | options)


def by_pair(models):
    return models.set_index(["snp1", "snp2"]).sort_index()


def test_the_estimates_match_statsmodels():
    beta = np.array([[0.1, 0.5, -0.2, 0.9], [0.30, 0.31, np.nan, 0.29]])
    se = np.array([[0.1, 0.2, 0.15, 0.3], [0.1, 0.2, np.nan, 0.1]])
    ours = pd.DataFrame(combine(beta, se))
    for row, known in zip(ours.itertuples(), np.isfinite(beta), strict=True):
        with np.errstate(invalid="ignore"):
            theirs = combine_effects(beta[row.Index, known], se[row.Index, known] ** 2, method_re="dl")
        assert (row.beta, row.se) == pytest.approx((theirs.mean_effect_fe, theirs.sd_eff_w_fe))
        assert 10**-row.minus_log10_p == pytest.approx(2 * stats.norm.sf(abs(row.beta / row.se)))
        assert (row.i2, row.p_heterogeneity) == pytest.approx((max(theirs.i2, 0), theirs.test_homogeneity().pvalue))
        random = (theirs.mean_effect_re, theirs.sd_eff_w_re) if theirs.tau2 > 0 else (row.beta, row.se)
        assert (row.beta_random, row.se_random) == pytest.approx(random)


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_two_halves_agree_with_the_whole_however_their_alleles_are_written(tmp_path, kind):
    whole = by_pair(cohort(tmp_path / "whole", kind=kind).models)
    first, second = (cohort(tmp_path / name, half, kind) for name, half in zip("ab", HALVES, strict=True))
    plain = gpumdr.meta([first, second])
    combined = by_pair(plain.models)
    assert np.all(np.abs(combined["beta"] - whole["beta"]) < 0.2 * whole["se"])
    np.testing.assert_allclose(combined["se"], whole["se"], rtol=0.03)
    assert combined.index[combined["verdict"] == "significant"].tolist() == [("rs0", "rs1")]
    np.testing.assert_allclose(combined["p_adjusted"], np.minimum(45 * 10 ** -combined["minus_log10_p"], 1))

    # In another order too, so that each pair is written the other way round.
    rewritten = {"swapped": [0, 2, 3], "alleles": {3: "TC", 4: "tc"}, "snps": slice(None, None, -1)}
    turned = gpumdr.meta([first, cohort(tmp_path / "c", HALVES[1], kind, **rewritten)])
    pd.testing.assert_frame_equal(by_pair(turned.models), combined, rtol=1e-5)
    alignment = {status: sorted(ids) for status, ids in turned.summary["cohorts"][1]["alignment"].items()}
    assert alignment == {"swapped": ["rs0", "rs2"], "flipped_swapped": ["rs3"], "flipped": ["rs4"]}


def test_snps_that_cannot_be_aligned_are_left_out(tmp_path):
    first = cohort(tmp_path / "a", HALVES[0], alleles={0: "AT", 1: "CG"})
    # SNP 0 is on the other strand, which only its frequency can show. SNP 9 is absent.
    second = cohort(tmp_path / "b", HALVES[1], swapped=[1], alleles={0: "TA", 1: "CG", 2: "AC"}, snps=slice(9))
    meta = gpumdr.meta([first, second])
    assert meta.summary["cohorts"][1]["alignment"] == {"reversed": ["rs0"], "ambiguous": ["rs1"], "mismatched": ["rs2"]}
    unusable = meta.models[["snp1", "snp2"]].isin(["rs0", "rs2", "rs9"]).any(axis=1)
    assert (meta.models["studies"] == 2 - unusable).all() and (meta.models["beta"].isna() == unusable).all()


def test_factors_are_aligned_by_their_levels_and_exposures_by_their_units(tmp_path):
    rng, results = np.random.default_rng(1), []
    for name, half, diets in zip("ab", HALVES, (["fat", "lean"], ["fat", "vegan"]), strict=True):
        columns = {
            "sun": rng.normal(size=1500),
            "smoke": rng.choice(["no", "yes"], 1500),
            "diet": rng.choice(diets, 1500),
        }
        sheet = write_sheet(tmp_path / f"{name}.covar", **columns)
        results.append(cohort(tmp_path / name, half, covar=sheet, env_name=list(columns), with_="rs0"))
    studies = gpumdr.meta(results).models.set_index("snp2")["studies"]
    assert studies[["sun", "smoke", "diet"]].tolist() == [2, 2, 1]


def test_pairs_chosen_for_their_size_wait_for_the_other_cohort(tmp_path):
    a, b, out = tmp_path / "a", tmp_path / "b", tmp_path / "meta"
    reported = [set(by_pair(cohort(name, half, top=6).models).index) for name, half in zip((a, b), HALVES, strict=True)]
    said = command("meta", a, b, "--out", out)
    table = by_pair(pd.read_csv(f"{out}.tsv", sep="\t"))
    assert set(table.index) == reported[0] | reported[1]
    assert set(table.index[table["beta"].notna()]) == reported[0] & reported[1]
    assert set(table.index[table["lacking"] == str(b)]) == reported[0] - reported[1]
    assert f"{b} lacks {len(reported[0] - reported[1])} of" in said.stderr and f"--pairs {out}.pairs.txt" in said.stderr

    shutil.copy(f"{out}.pairs.txt", listed := tmp_path / "renamed")
    second = cohort(b, HALVES[1], pairs=listed)
    halfway = by_pair(gpumdr.meta([a, second]).models)
    assert set(halfway.index[halfway["beta"].notna()]) == reported[0]
    np.testing.assert_allclose(*halfway[["beta_unselected", "study2_beta"]].dropna().T.to_numpy())

    cohort(a, HALVES[0], pairs=listed)
    meta = gpumdr.meta([a, b], out=out, force=True)
    assert (meta.models["studies"] == 2).all() and meta.summary["tests"] == 45
    assert gpumdr.meta([a, b], tests=len(table)).summary["tests"] == len(table)
    page, best = Page(gpumdr.report(out, models=1)), meta.models.iloc[0]
    assert "1 significant pair" in page.text and tmp_path.name not in page.text
    low, high = stats.norm.interval(0.95, best["beta"], best["se"])
    assert {"a", "b", "Combined", f"{best['beta']:.3f} ({low:.3f} to {high:.3f})"} <= set(page.figure_texts)


def test_a_cohort_whose_errors_ignore_its_families_confirms_nothing(tmp_path):
    first, second = (cohort(tmp_path / name, half) for name, half in zip("ab", HALVES, strict=True))
    family = pd.read_csv(tmp_path / "b.fam", sep=" ", header=None)
    family[0] = family.index // 5
    family[2], family[3] = "father", "mother"
    family.to_csv(tmp_path / "b.fam", sep=" ", header=False, index=False)
    related = gpumdr.scan(tmp_path / "b", **OPTIONS)
    assert [gpumdr.meta([first, its]).models["verdict"][0] for its in (second, related)] == [
        "significant",
        "unconfirmed",
    ]


def test_what_cannot_be_combined_is_refused(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    cohort(a, HALVES[0]), cohort(b, HALVES[1])
    (tmp_path / "genes").write_text("".join(f"rs{snp} G{snp // 2}\n" for snp in range(N_SNPS)))
    collapsed = cohort(tmp_path / "c", HALVES[1], method="mbmdr", genes=tmp_path / "genes", collapse="cluster")
    for cohorts, options, message in [
        ([a], {}, "at least two"),
        ([a, cohort(tmp_path / "again", HALVES[0], swapped=[0], top=5)], {}, "one cohort"),
        ([a, cohort(tmp_path / "binary", HALVES[1], "binary")], {}, "same kind of trait"),
        ([a, cohort(tmp_path / "joint", HALVES[1], method="qmdr")], {}, "no beta"),
        ([a, collapsed], {}, "other genotypes in each cohort"),
        ([a, b], {"tests": 44}, "report 45 pairs"),
        ([a, b], {"out": b, "force": True}, "overwrite a scan"),
    ]:
        with pytest.raises(InputError, match=message):
            gpumdr.meta(cohorts, **options)


def test_two_analyses_of_one_cohort_are_not_pooled(tmp_path):
    gpumdr.simulate(out=tmp_path / "study", snps=6, samples=300)
    covariates = (None, np.random.default_rng(0).normal(size=300))
    runs = [gpumdr.scan(tmp_path / "study", covar=covar, permutations=0) for covar in covariates]
    with pytest.raises(gpumdr.InputError, match="same genotypes"):
        gpumdr.meta(runs)
