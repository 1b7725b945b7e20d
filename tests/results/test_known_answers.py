"""Whole scans of public data sets whose truth is known."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr


def significant(result):
    hits = result.models[result.models["verdict"] == "significant"]
    return [set(snps) for snps in hits.filter(regex=r"^snp\d").to_numpy()]


def test_an_additive_trait_in_the_mice_has_no_hit(public_data):
    mouse = public_data / "mouse"
    result = gpumdr.scan(
        mouse / "mouse_hs1940",
        pheno=mouse / "additive_only_rs3692459.pheno",
        extract=mouse / "pruned_snps.txt",
        chr=4,
        permutations=99,
        null_model="glm",
    )
    assert set(result.models["verdict"]) == {"unconfirmed", "not_significant"}
    assert result.models["note"][0].startswith("Explained by single-SNP signals")


def test_the_arabidopsis_pair_is_significant(public_data):
    cross = pd.read_csv(public_data / "rqtl" / "multitrait.csv", dtype=str, na_values="-")
    chromosomes = cross.iloc[0].dropna()
    lines = cross.iloc[2:]
    doses = lines[chromosomes.index].apply(lambda marker: marker.map({"AA": 0, "BB": 2}))
    result = gpumdr.scan(doses, pheno=lines["X3.Hydroxypropyl"].to_numpy(float), permutations=199)
    assert {"GH.250C", "GH.117C"} in significant(result)
    assert sorted(chromosomes[list(significant(result)[0])]) == ["4", "5"]


@pytest.mark.parametrize(
    ("name", "planted"),
    [
        ("2way_h0.05_n1600", [{"M0P0", "M0P1"}]),
        ("2way_h0.4_n1600", [{"M0P0", "M0P1"}]),
        ("continuous_sd0.2", [{"M0P0", "M0P1"}]),
        ("het_50_50", [{"M0P0", "M0P1"}, {"M1P0", "M1P1"}]),
        ("imbalanced_0.9", [{"M0P0", "M0P1"}]),
        ("missing_0.1", [{"M0P0", "M0P1"}]),
        ("xor2", [{"M0P1", "M0P2"}]),
        ("xor3", [{"M0P1", "M0P2", "M0P3"}]),
    ],
)
def test_planted_gametes_models_are_significant(public_data, name, planted):
    result = gpumdr.scan(public_data / "gametes" / f"{name}.txt.gz", order=len(planted[0]), permutations=99)
    assert sorted(map(sorted, significant(result)[: len(planted)])) == sorted(map(sorted, planted))


def test_triples_that_hold_a_planted_pair_are_unconfirmed(public_data):
    models = gpumdr.scan(public_data / "gametes" / "2way_h0.4_n1600.txt.gz", order=3, permutations=99).models
    holds_the_pair = models[["snp1", "snp2", "snp3"]].isin(["M0P0", "M0P1"]).sum(axis=1) == 2
    assert holds_the_pair.sum() == 18
    assert set(models["verdict"][holds_the_pair]) == {"unconfirmed"}
    assert np.all(models["note"][holds_the_pair].str.endswith("M0P0 x M0P1."))


def test_black_coat_gives_agouti_x_brown_as_one_finding(public_data):
    mouse = public_data / "mouse"
    options = {"pheno": mouse / "coat_pheno.tsv", "pheno_name": "black", "scale": "risk", "permutations": 39}
    snps = pd.read_csv(mouse / "mouse_hs1940.bim", sep="\t", names=["chr", "id", "cm", "pos", "a", "b"])
    regions = snps.query("chr == 2 and 150e6 < pos < 160e6 or chr == 4 and 75e6 < pos < 85e6")["id"].tolist()
    models = gpumdr.scan(mouse / "mouse_hs1940", extract=regions, kinship="pedigree", top=60, **options).models
    across = models[(models["chr1"] != models["chr2"]) & (models["verdict"] == "significant")]
    assert across["rank"].iloc[0] == 1 and len(across) > 20 and set(across["finding"]) == {1}


def test_the_calibration_runs_in_parts(tmp_path):
    command = [sys.executable, "-m", "benchmarks.calibrate", "--out", tmp_path, "--studies", "4", "--only", "strains"]
    for part in ("1/2", "2/2"):
        run = subprocess.run([*command, "--part", part], capture_output=True, text=True, cwd=Path(__file__).parents[2])
        assert run.returncode == 0, run.stderr
    assert "three animals each | 4 |" in run.stdout and (tmp_path / "calibration.png").exists()
