"""`auto` on studies with one fault each. Every test also shows that `glm` gets the study wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gpumdr
from gpumdr.confirm.designs import Designs
from gpumdr.confirm.dose_terms import dose_terms
from gpumdr.nulls import kinship
from gpumdr.nulls.choices import Choices
from gpumdr.nulls.model import Use, fit_null_model
from gpumdr.nulls.panel import Panel
from gpumdr.options.null_model import NullOptions
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Trait
from tests.nulls.studies import (
    first_dose_term,
    hits,
    parity,
    reasons,
    scan,
    siblings,
    strangers,
    study_of,
    two_populations,
)
from tests.studies import null_of, strata_of
from tests.study.files import write_bed

PAIR = [("S0", "S1")]
MODELS = ("glm", "auto", "polygenic")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def inflation(result):
    return result.summary["null_model"]["pair_inflation"]


@pytest.mark.parametrize("binary", [False, True])
def test_a_clean_study_comes_out_as_from_glm(rng, binary):
    doses = strangers(rng)
    values = rng.normal(0.8 * parity(doses))
    study = study_of(doses, values > 0) if binary else study_of(doses, values, age=rng.integers(20, 60, len(values)))
    auto, glm = scan(study), scan(study, null_model="glm")
    pd.testing.assert_frame_equal(auto.models, glm.models, check_exact=True)
    assert hits(auto) == PAIR and not reasons(auto) and inflation(auto) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("largest_exact", [4096, 10])
def test_relatives_without_a_pedigree_get_a_polygenic_effect(rng, monkeypatch, largest_exact):
    monkeypatch.setattr(kinship, "LARGEST_EXACT", largest_exact)
    monkeypatch.setattr(kinship, "_MOST_DOUBLES", largest_exact**2)
    doses, family, genetic = siblings(rng, 200, 10, 60)
    study = study_of(doses, rng.normal(genetic + rng.normal(size=10)[family] + 0.8 * parity(doses), 0.7))
    assert set(hits(scan(study, null_model="glm", shuffle="group"))) - set(PAIR)
    result = scan(study, shuffle="group")
    assert hits(result) == PAIR and result.summary["null_model"]["kind"] == "polygenic" and inflation(result) > 1.5


def test_a_pedigree_frees_the_shuffles(rng):
    doses, family, genetic = siblings(rng, 10, 100, 4)
    study = study_of(doses, rng.normal(genetic + rng.normal(size=100)[family]))
    study.samples[["fid", "father", "mother"]] = np.column_stack([family.astype(str), [["a", "b"]] * len(family)])
    assert scan(study, null_model="glm").summary["grouping"] == "sibships"
    summary = scan(study).summary
    assert (summary["grouping"], summary["null_model"]["kinship"]) == ("none", "the pedigree")


def test_a_method_that_cannot_scan_residuals_is_rechecked(rng):
    doses, family, _ = siblings(rng, 600, 12, 50)
    study = study_of(doses, rng.normal(rng.normal(size=12)[family]) > 0)
    study = replace(study, required=np.arange(600) < 40)
    assert hits(scan(study, method="chi2", null_model="glm"))
    result = scan(study, method="chi2")
    assert not hits(result) and result.models["note"].str.contains("relatedness").any()


def test_structure_that_too_few_snps_cannot_remove_is_unconfirmed(rng):
    population = np.arange(3000) % 20
    doses = rng.binomial(2, rng.uniform(0.15, 0.85, (24, 20))[:, population]).astype(np.uint8)
    study = study_of(doses, rng.normal(2.0 * (population % 2)))
    assert hits(scan(study, null_model="glm"))
    result = scan(study)
    assert not hits(result) and "inflated" in result.summary["cautions"][0]


def test_populations_that_a_dozen_snps_blur_make_no_pairs(rng):
    population = np.arange(3000) % 5 == 0
    doses = rng.binomial(2, rng.permuted(np.tile([0.25, 0.55], (12, 1)), axis=1)[:, population * 1]).astype(np.uint8)
    study = study_of(doses, rng.normal(2.0 * population))
    linear, result = scan(study, null_model="polygenic"), scan(study)
    assert linear.models["statistic"].mean() > 1.5 * result.models["statistic"].mean()
    assert result.models["p_adjusted"][0] > 0.05 and "curve in ancestry" in reasons(result)


@pytest.mark.parametrize("typed", [True, False])
def test_relatives_are_whitened_as_far_as_pairs_stay_uninflated(rng, typed):
    """Where the genes behind the trait are not typed, the kinship is noisy, and whitening alone leaves too much."""
    doses, family, genetic = siblings(rng, 400, 20, 40)
    study = study_of(doses, rng.normal(genetic if typed else rng.normal(size=20)[family], 0.7))
    mixed = kinship.genomic_kernel(study.genotypes, 1).fit(np.empty((800, 0)), study.trait.outcome)
    joint, scores = (fit_null_model(study, NullOptions.parse(), Use(interaction=k))[1].scores for k in (False, True))
    np.testing.assert_allclose(joint, mixed.residuals)
    low, chosen, high = (
        Panel.of(study).pair_inflation(each).mean for each in (mixed.residuals, scores, mixed.whitened)
    )
    assert chosen < 1.05 and (chosen > low + 0.05 if typed else high > 1.1)


def test_single_snps_keep_their_level_among_relatives(rng):
    doses, _, genetic = siblings(rng, 400, 30, 15)
    study = study_of(doses, rng.normal(genetic, 0.7))
    factors = [scan(study, order=1, permutations=0, null_model=name).summary["inflation_factor"] for name in MODELS]
    assert factors[0] > 2 and factors[1:] == pytest.approx([1, 1], abs=0.35)


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_odds_and_hazard_ratios_allow_for_relatives(rng, kind):
    doses, family, genetic = siblings(rng, 300, 30, 20)
    liability = rng.normal(genetic + 1.5 * rng.normal(size=30)[family])
    study = study_of(doses, liability > 0)
    if kind == "survival":
        study = replace(study, trait=Trait("t", kind, np.exp(-liability), rng.random(len(family)) < 0.8))
    study.samples["fid"] = family.astype(str)
    pairs, spreads = np.arange(300, dtype=np.int32).reshape(-1, 2), []
    for name in ("glm", "auto"):
        null = fit_null_model(study, NullOptions.parse(null_model=name))[1]
        terms = dose_terms(study, null, Designs(study, null), pairs, 1)
        spreads.append(np.mean((terms["beta"] / terms["se"]) ** 2))
    assert spreads[0] > 2 and spreads[1] == pytest.approx(1, abs=0.3)


def test_duplicates_with_errors_count_once(rng):
    samples = np.append(np.arange(300), [5, 5, *range(100, 140)])
    doses, chance = strangers(rng, 100, 300)[:, samples], rng.random((100, len(samples)))
    doses = np.where(chance < 0.01, MISSING, np.where(chance > 0.998, (doses + 1) % 3, doses)).astype(np.uint8)
    values = rng.normal(size=len(samples))
    result = scan(study_of(doses, values), permutations=0)
    assert result.summary["dropped"]["samples"] == {"as duplicates": 42}
    means = np.bincount(samples, values) / np.bincount(samples)
    expected = scan(study_of(doses[:, :300], means), permutations=0, null_model="glm")
    assert result.models["statistic"].tolist() == pytest.approx(expected.models["statistic"].tolist())


def test_samples_that_share_a_few_haplotypes_are_no_duplicates(rng):
    haplotypes = (rng.random((150, 6)) < 0.4).astype(np.uint8)
    doses = haplotypes[:, rng.integers(6, size=500)] + haplotypes[:, rng.integers(6, size=500)]
    assert scan(study_of(doses[doses.std(axis=1) > 0], rng.normal(size=500)), permutations=0).summary["samples"] == 500


def test_inbred_strains_give_their_pair():
    strains = Path(__file__).parent / "data" / "strains"
    assert not hits(scan(strains, null_model="glm"))
    assert hits(scan(strains)) == [("m1", "m2")]


def test_permutations_that_were_saved_after_a_merge_are_read_again(tmp_path):
    strains = Path(__file__).parent / "data" / "strains"
    first = scan(strains, out=tmp_path / "first", save_permutations=True)
    assert scan(strains, permutation_file=tmp_path / "first.permutations.npy").models.equals(first.models)


def test_numbered_batches_become_a_category(rng):
    doses, batch = strangers(rng, 6), rng.integers(1, 5, 800)
    doses[:2] = rng.binomial(2, np.array([0, 0.2, 0.8, 0.2, 0.2])[batch], (2, 800))
    pheno = pd.DataFrame({"y": rng.normal(3.0 * (batch == 2)), "batch": batch, "word": [f"b{k}" for k in batch]})
    run = {"pheno": pheno, "pheno_name": "y"}
    expected = scan(doses.T, covar_name="word", **run).models
    for options in ({"covar_name": "batch"}, {"covar_cat": "batch", "null_model": "glm"}):
        pd.testing.assert_frame_equal(scan(doses.T, **run, **options).models, expected)
    assert scan(doses.T, covar_linear="batch", **run).summary["covariates"] == ["batch"]
    with pytest.raises(gpumdr.InputError, match="is not a finite number"):
        scan(doses.T, covar_linear="word", **run)


def test_numbered_sites_give_the_result_of_named_ones():
    files = Path(__file__).parent / "data" / "numbered_category"
    run = {"pheno": files / "trait.txt", "pheno_name": "y"}
    numbered, named = (scan(files / "geno.txt", covar_name=name, **run).models for name in ("site", "site_word"))
    pd.testing.assert_frame_equal(numbered, named)
    assert scan(files / "geno.txt", covar_linear="site", **run).models["p_adjusted"][0] < 0.05


@pytest.mark.parametrize("wild", [-99, 1e9])
def test_one_wild_value_hides_nothing(rng, wild):
    doses, age = strangers(rng), rng.normal(size=800)
    study = study_of(doses, np.append(wild, rng.normal(0.7 * parity(doses) + age)[1:]), age=age)
    assert not hits(scan(study, transform="none"))
    result = scan(study)
    assert hits(result) == PAIR and "1 outlier" in reasons(result)
    assert result.models["effect"].abs()[0] == pytest.approx(0.7, abs=0.25)


def test_long_tails_are_ranked_unless_most_values_are_tied(rng):
    doses = strangers(rng)
    values = np.exp(2 * rng.normal(0.6 * parity(doses)))
    assert not hits(scan(study_of(doses, values), null_model="glm"))
    assert hits(scan(study_of(doses, values))) == PAIR
    zeros = scan(study_of(doses, values * (rng.random(800) < 0.5)), permutations=0)
    assert zeros.summary["null_model"]["transform"] == "winsorised"


def test_strong_snps_become_covariates_as_if_named(rng):
    doses = strangers(rng)
    study = study_of(doses, rng.normal(2.0 * doses[[10, 20, 30]].sum(axis=0) + 0.6 * parity(doses)))
    assert not hits(scan(study, null_model="glm"))
    result, named = scan(study), scan(study, null_model="glm", condition="S10,S20,S30")
    assert hits(result) == PAIR
    assert result.models["statistic"].tolist() == pytest.approx(named.models["statistic"].tolist())
    assert "S20" not in reasons(scan(study, adjust="none"))


def test_a_snp_that_acts_in_one_ancestry_makes_no_pairs(rng):
    doses, population = two_populations(rng)
    study = study_of(doses, rng.normal(1.5 * population * (doses[50] - 1.0)))
    flooded = scan(study, null_model="glm", pcs=1).models
    assert set(flooded["verdict"]) == {"unconfirmed"} and "changing with a covariate" in flooded["note"][0]
    for options in ({"pcs": 1}, {}):
        assert set(scan(study, **options).models["verdict"]) == {"not_significant"}


def test_a_weak_covariate_leaves_a_binary_scan_as_it_was(rng):
    doses, age = strangers(rng), rng.normal(size=800)
    status = rng.random(800) < expit(1.5 * parity(doses) + 0.3 * age - 1)
    plain, adjusted = scan(study_of(doses, status)), scan(study_of(doses, status, age=age))
    assert adjusted.models["p_adjusted"].equals(plain.models["p_adjusted"])
    assert adjusted.models["recheck"][0] != plain.models["recheck"][0]
    confounder = scan(study_of(doses, status, score=doses[5] + status + age))
    assert confounder.summary["null_model"]["scanned"] == "residuals"


def test_masking_shows_on_the_risk_scale_only(rng):
    doses = strangers(rng, 6)
    study = study_of(doses, (doses[0] > 0) & (doses[1] > 0), sex=np.arange(800) % 2)
    logit, risk = scan(study), scan(study, scale="risk")
    assert logit.models["statistic"].max() < 15 and "scale" in logit.summary["cautions"][0]
    assert hits(risk) == PAIR and "risk scale" in risk.summary["null_hypothesis"]
    assert risk.summary["effect_measure"] == "risk difference"


def test_shards_share_one_fit_and_give_the_bytes_of_one_run(rng, tmp_path, monkeypatch):
    doses, _, genetic = siblings(rng, 60, 10, 30)
    bed = write_bed(tmp_path / "study", doses, rng.normal(2 * genetic + 2 * parity(doses)))
    assert scan(bed, out=tmp_path / "whole", threads=2).summary["null_model"]["kind"] == "polygenic"
    scan(bed, out=tmp_path / "parts", shard="1/2")
    monkeypatch.delattr(Choices, "make")
    scan(bed, out=tmp_path / "parts", shard="2/2")
    gpumdr.merge(tmp_path / "parts", out=tmp_path / "parts")
    assert (tmp_path / "parts.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


def test_a_stored_model_is_not_used_once_its_unscanned_snps_change(rng, tmp_path):
    doses, population = two_populations(rng, 60, 200)
    values, run = rng.normal(population), {"pcs": 1, "extract": "rs0,rs1,rs2", "force": True}
    for _ in range(2):
        doses[3:] = two_populations(rng, 57, 200)[0]
        scan(bed := write_bed(tmp_path / "study", doses, values), out=tmp_path / "parts", shard="1/1", **run)
    merged = gpumdr.merge(tmp_path / "parts", out=tmp_path / "parts")
    assert merged.models["statistic"].equals(scan(bed, **run).models["statistic"])


def test_shards_must_agree_on_terms_that_wait_for_the_recheck(rng, tmp_path):
    bed = write_bed(tmp_path / "study", strangers(rng, 8, 200), rng.integers(1, 3, 200))
    for shard, snp in (("1/2", "rs0"), ("2/2", "rs1")):
        scan(bed, out=tmp_path / "parts", shard=shard, condition=snp)
    with pytest.raises(gpumdr.InputError, match="the null model's terms"):
        gpumdr.merge(tmp_path / "parts", out=tmp_path / "parts")


def test_a_result_names_no_sample(rng, tmp_path, caplog):
    samples = np.append(np.arange(199), 0)
    values, ids = np.where(samples == 7, 123.25, rng.normal(size=200)), [f"SECRET{k}" for k in range(200)]
    with caplog.at_level("INFO", "gpumdr"):
        result = scan(write_bed(tmp_path / "study", strangers(rng, 80, 200)[:, samples], values, iid=ids))
    assert "outlier" in reasons(result) and "same genotypes" in reasons(result) and "SECRET7" in caplog.text
    assert "SECRET" not in str(result.summary) and "123.25" not in str(result.summary)


def test_strata_are_in_the_effect_sizes(rng):
    doses, site = two_populations(rng, 6)
    values = rng.normal(3.0 * site)
    within = replace(study_of(doses, values), strata=strata_of(site))
    found = [first_dose_term(study, null_of(study)) for study in (within, study_of(doses, values, site=site))]
    assert found[0] == pytest.approx(found[1])


def test_gamma_refuses_few_cases(rng):
    study = study_of(strangers(rng, 200, 100), np.arange(100) < 20)
    with pytest.raises(gpumdr.InputError, match=r"one class has 20\.0%"):
        scan(study, correction="gamma")
