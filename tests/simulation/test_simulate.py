"""Genotypes, files and options of the simulator."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed

import gpumdr
from gpumdr import InputError
from gpumdr.options.scan import ScanOptions
from gpumdr.study.genotypes import MISSING
from gpumdr.study.load import load_study
from tests.studies import null_of


def doses_of(**options):
    return gpumdr.simulate(**options).genotypes.doses(slice(None))


def test_snps_are_independent_and_in_equilibrium_within_the_frequency_range():
    doses = doses_of(snps=200, samples=20_000, maf="0.1-0.3")
    frequency = doses.mean(axis=1) / 2
    assert 0.09 < frequency.min() < 0.11
    assert 0.29 < frequency.max() < 0.31
    np.testing.assert_allclose((doses == 1).mean(axis=1), 2 * frequency * (1 - frequency), atol=0.012)
    assert np.abs(np.corrcoef(doses) - np.eye(200)).max() < 0.035


def test_linkage_decays_within_blocks_and_reaches_both_sides_of_a_planted_snp():
    settings = {"model": "xor", "positions": "3,8", "trait": "continuous", "maf": 0.5}
    found = np.corrcoef(doses_of(snps=20, samples=40_000, ld=0.8, ld_block=10, **settings))
    # The first block is cut between the planted SNPs. With equal frequencies, r is D'.
    blocks, places = np.repeat([0, 1, 2], [5, 5, 10]), np.arange(20)
    expected = np.equal.outer(blocks, blocks) * 0.8 ** np.abs(np.subtract.outer(places, places))
    np.testing.assert_allclose(found, expected, atol=0.025)


def test_noise_changes_only_its_share_of_the_calls():
    settings = {"snps": 50, "samples": 10_000, "model": "xor"}
    clean, lost, wrong = (doses_of(**settings, **noise) for noise in ({}, {"missing": 0.05}, {"error": 0.1}))
    assert (lost == MISSING).mean() == pytest.approx(0.05, abs=0.002)
    assert ((lost == clean) | (lost == MISSING)).all()
    assert set(np.unique(wrong - clean)) == {0, 1}
    assert (wrong - clean)[clean < 2].mean() == pytest.approx(0.1, abs=0.002)
    assert wrong.max() == 2


@pytest.mark.parametrize("linkage", [{}, {"ld": 0.5}])
def test_the_last_two_snps_are_too_far_apart_to_be_linked(linkage):
    study = gpumdr.simulate(snps=30_000, samples=60, maf=0.5, model="xor", positions=[-2, -1], **linkage)
    assert study.truth.loc[0, ["snp1", "snp2"]].tolist() == ["snp29999", "snp30000"]
    assert study.snps["pos"].diff().iloc[-1] > 1_000_000
    assert (study.snps.groupby("chr")["pos"].diff().dropna() > 0).all()


@pytest.mark.parametrize(
    ("trait", "reading"),
    [("binary", {}), ("continuous", {}), ("survival", {"pheno_name": "time", "event_name": "event"})],
)
def test_files_hold_the_study_that_memory_does(trait, reading, tmp_path):
    settings = {"snps": 700, "samples": 1001, "trait": trait, "model": "pure", "missing": 0.02, "ld": 0.5}
    study, truth = gpumdr.simulate(**settings), gpumdr.simulate(**settings, out=tmp_path / "a.b")
    calls = open_bed(tmp_path / "a.b.bed").read()
    np.testing.assert_array_equal(np.nan_to_num(calls, nan=MISSING).T, study.genotypes.doses(slice(None)))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.b.truth.tsv", sep="\t"), truth, check_dtype=False)
    if reading:
        reading = reading | {"pheno": tmp_path / "a.b.pheno", "trait": trait}
    loaded = load_study(tmp_path / "a.b", ScanOptions(**reading))
    assert loaded.trait.kind == study.trait.kind == trait
    np.testing.assert_allclose(null_of(loaded).scores, null_of(study).scores, atol=1e-9)
    assert loaded.snps["pos"].tolist() == study.snps["pos"].tolist()


def test_the_seed_fixes_the_study():
    first, again, other = (doses_of(snps=20, samples=100, model="pure", seed=seed) for seed in (5, 5, 6))
    assert (first == again).all()
    assert (first != other).any()


@pytest.fixture
def real(tmp_path):
    """Allele 1 is the major allele, and some calls are missing."""
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, np.linspace(0.55, 0.95, 40), (20_000, 40)).astype(float)
    calls[rng.random(calls.shape) < 0.01] = np.nan
    people = [f"P{index}" for index in range(len(calls))]
    properties = {"iid": people, "sex": np.full(len(calls), 2), "chromosome": np.arange(40) // 2 + 1}
    to_bed(tmp_path / "real.bed", calls, properties)
    return tmp_path / "real", calls


def test_a_trait_on_real_genotypes_keeps_them_and_counts_their_minor_alleles(real, tmp_path):
    prefix, calls = real
    truth = gpumdr.simulate(genotypes=prefix, model="gepi20304_Ep1", out=tmp_path / "planted").iloc[0]
    written = open_bed(tmp_path / "planted.bed")
    np.testing.assert_array_equal(written.read(), calls)
    assert (written.iid[1], written.sex[1]) == ("P1", 2)
    pair = calls[:, pd.Index(written.sid).get_indexer(truth[["snp1", "snp2"]])]
    np.testing.assert_allclose(np.nanmean(pair, axis=0) / 2, 1 - 0.21, atol=0.05)
    sick = written.pheno == "2"
    assert sick[(pair < 2).all(axis=1)].mean() == pytest.approx(0.222, abs=0.03)
    assert sick[(pair == 2).any(axis=1)].mean() == pytest.approx(0.08, abs=0.01)
    assert json.loads(truth["table"])[0] == 0.222


def test_files_are_replaced_only_by_force_and_real_genotypes_never(real, tmp_path):
    prefix, calls = real
    with pytest.raises(InputError, match="force=True"):
        gpumdr.simulate(out=prefix)
    with pytest.raises(InputError, match="overwrite the input"):
        gpumdr.simulate(genotypes=f"{prefix}.bed", out=prefix, force=True)
    np.testing.assert_array_equal(open_bed(f"{prefix}.bed").read(), calls)
    gpumdr.simulate(out=prefix, force=True, snps=3)
    assert open_bed(f"{prefix}.bed").shape == (2000, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "velez_71"}, "velez_01 to velez_70"),
        ({"heritability": 0.1}, "`heritability` needs `model`"),
        ({"model": "xor", "heterogeneity": True}, "two or more"),
        ({"model": "xor,xor,xor", "order": "2,3"}, "2 values for 3"),
        ({"model": "velez_01", "order": 3}, "table of 2 SNPs"),
        ({"model": "xor", "heritability": 0.9}, "Lower `heritability`"),
        ({"model": "pure", "heritability": 0.9}, "Lower `heritability`"),
        ({"model": "velez_01", "prevalence": 0.01}, "Lower `heritability`"),
        ({"model": "xor,xor", "heritability": 0.6, "trait": "continuous"}, "add up to 1.2"),
        ({"model": "xor", "positions": "1,-1000"}, "2 different SNPs"),
        ({"model": "xor", "positions": "0,1"}, "2 different SNPs"),
        ({"model": "xor", "snps": 1}, "need 2 SNPs"),
        ({"trait": "continuous", "case_fraction": 0.5}, 'needs trait="binary"'),
        ({"censoring": 0}, 'needs trait="survival"'),
        ({"samples": 10, "case_fraction": 0.01}, "gives 0 cases"),
        ({"maf": "0.4-0.1"}, "a range such as"),
        ({"genotypes": "real", "samples": 5}, "cannot change real"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gpumdr.simulate(**options)


def test_the_command_line_overrides_its_config(tmp_path):
    (tmp_path / "study.toml").write_text('model = ["xor", "pure"]\norder = [2, 3]\nsnps = 9\nsamples = 50\n')
    arguments = [
        "simulate",
        "--config",
        "study.toml",
        "--snps",
        "7",
        "--positions",
        "-2,-1,1,2,3",
        "--out",
        "study",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "gpumdr", *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "xor on snp6 x snp7," in done.stdout
    assert "pure on snp1 x snp2 x snp3," in done.stdout
    assert open_bed(tmp_path / "study.bed").shape == (50, 7)
