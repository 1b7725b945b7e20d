"""What follows the recheck: findings, the scale, artefacts, and the recheck's own checkpoint."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gpumdr
from gpumdr.confirm import designs, recheck, verdict
from gpumdr.confirm.recheck import Rechecker
from gpumdr.nulls import baselines, regression
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Trait
from tests.nulls.studies import hits, parity, scan, strangers, study_of
from tests.results.scans import result_of
from tests.study.files import write_bed


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def proxy(rng, doses, share):
    """Keeps that share of the calls, so its r² is the square."""
    return np.where(rng.random(len(doses)) < share, doses, rng.permutation(doses))


def test_shadows_share_their_source_s_finding(rng):
    doses = strangers(rng, 6, 4000)
    doses[2], doses[3] = proxy(rng, doses[1], 0.8), proxy(rng, doses[1], 0.25)
    values = 3.0 * (doses[0] - 1.0) * (doses[1] - 1.0) + 0.9 * parity(doses, 0, 4) + rng.normal(size=4000)
    models = result_of(study_of(doses, values), 15).models.set_index(["snp1", "snp2"])
    assert models["finding"].dropna().to_dict() == {("S0", "S1"): 1, ("S0", "S2"): 1, ("S0", "S3"): 1, ("S0", "S4"): 2}
    assert models["note"]["S0", "S3"] == "A shadow of rank 1."


@pytest.mark.parametrize("n", [4000, 6000])
def test_a_product_of_main_effects_is_scale_dependent(rng, n):
    doses = strangers(rng, 4, n)
    values = np.exp(0.5 * (doses[0] + doses[1])) + 0.6 * parity(doses, 2, 3) + rng.normal(size=n)
    models = result_of(study_of(doses, values), 25).models.set_index(["snp1", "snp2"])
    assert models["scale_dependent"].dropna().to_dict() == {("S0", "S1"): True, ("S2", "S3"): False}


def test_a_covariate_that_modifies_one_snp_and_tracks_another_confirms_nothing(rng):
    doses = strangers(rng, 2, 3000)
    exposure = rng.normal(0.7 * doses[1])
    for planted, expected in ((0, "unconfirmed"), (1, "significant")):
        values = rng.normal(0.6 * exposure * doses[0] + planted * parity(doses))
        assert result_of(study_of(doses, values, exposure=exposure), 25).models["verdict"][0] == expected


def test_drifting_plates_are_told_from_true_pairs(rng):
    doses = strangers(rng, 12, 5000)
    status = rng.random(5000) < expit(0.8 * parity(doses))
    doses[4:9, status & (rng.random(5000) < 0.15)] = 1
    result = result_of(study_of(doses, status), 20)
    assert hits(result) == [("S0", "S1")]
    assert result.models["note"].str.contains("genotyping artefact: in cases").sum() >= 4


def test_carriers_of_four_snps_are_no_artefact(rng):
    doses = rng.binomial(2, 0.5, (8, 6000)).astype(np.uint8)
    status = rng.random(6000) < np.where((doses[:4] > 0).all(axis=0), 0.8, 0.2)
    assert len(hits(result_of(study_of(doses, status), 20))) == 6


@pytest.mark.parametrize("kind", ["binary", "continuous", "skewed", "survival"])
@pytest.mark.parametrize("pooled", [True, False])
def test_the_shortcuts_of_a_large_study_keep_the_recheck(rng, monkeypatch, kind, pooled):
    doses, age, noise = strangers(rng, 5, 6000), rng.normal(size=6000), rng.normal(size=6000)
    doses[2] = proxy(rng, doses[0], 0.5)
    age += 0.2 * doses[0] * (not pooled)  # a measurement that follows the cells needs each sample's own row
    predictor = 0.5 * parity(doses) + 0.5 * age + 0.4 * doses[2] + 0.4 * doses[3] - 1
    doses[rng.random(doses.shape) < 0.02] = MISSING
    if kind == "binary":
        age[0], predictor[0] = 500, 250  # a far value must not coarsen the rounding of all the others
    values = predictor + (np.exp(noise) if kind == "skewed" else noise)
    study = study_of(doses, rng.random(6000) < expit(predictor) if kind == "binary" else values, age=age)
    if kind == "survival":
        study = replace(study, trait=Trait("t", kind, rng.exponential(np.exp(-predictor)), noise < 1))
    monkeypatch.setattr(regression, "_MOST_TIMES", 500)
    columns = ["recheck", "effect", "effect_low", "effect_high", "beta", "se"]
    run = partial(result_of, study, 25, transform="rank-normal" if kind == "skewed" else "none")
    quick = run().models[columns].iloc[0]
    monkeypatch.setattr(regression, "_MOST_TIMES", None)
    for module in (baselines, designs, recheck):
        monkeypatch.setattr(module, "LARGE", 10**6)
    assert quick.tolist() == pytest.approx(
        run().models[columns].iloc[0].tolist(), rel=0.03 if kind == "skewed" else 0.01
    )


def test_a_covariate_that_only_predicts_a_snp_takes_nothing_from_its_pair(rng):
    doses = strangers(rng, 4, 1500)
    values = rng.normal(0.4 * (doses[0] - 1.0) * (doses[1] - 1.0))
    best = result_of(study_of(doses, values, score=rng.normal(doses[0], 1.3)), 15).models.iloc[0]
    assert best["recheck"] > 0.9 * best["statistic"] > 30


def test_an_interrupted_recheck_goes_on(rng, tmp_path, monkeypatch):
    doses = strangers(rng, 6)
    doses[2:] = [proxy(rng, doses[1], 0.9) for _ in range(4)]
    bed = write_bed(tmp_path / "study", doses, rng.normal(2 * parity(doses)))
    expected, original, calls = scan(bed, threads=2).models, Rechecker.recheck, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(Rechecker, "recheck", counted)
    monkeypatch.setattr(verdict, "SAVE_SECONDS", 0)
    monkeypatch.setattr(verdict, "_BATCH", 1)
    with pytest.raises(KeyboardInterrupt):
        scan(bed, out=tmp_path / "result")
    pd.testing.assert_frame_equal(scan(bed, out=tmp_path / "result").models, expected)
    assert len(calls) == expected["recheck"].count() + 1 == 6


@pytest.mark.parametrize(("n_snps", "renamed"), [(12, False), (80, True)])
def test_a_replication_leaves_out_the_scan_s_samples(rng, tmp_path, n_snps, renamed):
    doses, values = strangers(rng, n_snps, 900), rng.normal(size=900)

    def written(name, samples, first_id):
        ids = [f"P{first_id + index}" for index in range(len(values[samples]))]
        return write_bed(tmp_path / name, doses[:, samples], values[samples], fid=ids, iid=ids)

    result = scan(written("first", slice(500), 0), top=1000, out=tmp_path / "scan")
    assert "P499" not in (tmp_path / "scan.json").read_text()
    overlapping = gpumdr.replicate(tmp_path / "scan", written("both", slice(300, None), 300 + 1000 * renamed), top=5)
    # These are numbered from 0 again, which must not be taken for an overlap.
    fresh = gpumdr.replicate(result, written("fresh", slice(500, None), 0), top=5)
    assert overlapping.summary["dropped_samples"] == {"that were in the scan": 200}
    pd.testing.assert_frame_equal(overlapping.models, fresh.models)
    with pytest.raises(gpumdr.InputError, match="500 of the 500 samples were in the scan"):
        gpumdr.replicate(result, tmp_path / "first", top=5)
