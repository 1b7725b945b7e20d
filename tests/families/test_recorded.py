"""The family methods on the command line, against the programs that they come from."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr
from tests.cli.commands import run

RECORDED = Path(__file__).with_name("recorded")
PEOPLE = pd.read_csv(RECORDED / "families.txt", sep="\t")
SNPS = [f"S{number}" for number in range(1, 7)]
MEASUREMENT = ["--pheno-name", "q", "--covar-name", "age"]


def scanned(folder, people, *arguments):
    """The table is laid out as `plink --recode A` would, with the traits in a file of their own."""
    people.rename(columns={"status": "PHENOTYPE"}).drop(columns=["q", "age"]).to_csv(
        folder / "study.raw", sep="\t", index=False, na_rep="NA"
    )
    people[["FID", "IID", "status", "q", "age"]].to_csv(folder / "traits.tsv", sep="\t", index=False)
    common = ["--pheno", folder / "traits.tsv", "--permutations", 0, "--threads", 1, "--out", folder / "out"]
    run("scan", folder / "study.raw", *common, *arguments)
    return gpumdr.load(folder / "out")


def test_mdr_pdt(tmp_path):
    options = ["--method", "gmdr", "--trios", "--sib-pairs", "--measure", "pdt", "--folds", 0]
    result = scanned(tmp_path, PEOPLE, "--pheno-name", "status", *options)
    recorded = pd.read_csv(RECORDED / "mdr_pdt.tsv", sep="\t", comment="#", index_col="snps")
    models = result.models
    assert len(models) == 15 and (models["n"] == 2 * 284).all()
    np.testing.assert_allclose(models["statistic"], recorded["t"][models["snp1"] + "," + models["snp2"]], atol=1e-6)


@pytest.mark.parametrize(("name", "design"), [("pi", ["--trios"]), ("pii", ["--sibships"]), ("ui", [])])
def test_pgmdr_and_ugmdr(name, design, tmp_path):
    options = ["--method", "gmdr", "--null-model", "glm", "--folds", 0, *design]
    result = scanned(tmp_path, PEOPLE[PEOPLE["FID"] % 3 > 0], *MEASUREMENT, *options)
    recorded = pd.read_csv(RECORDED / f"gmdr_{name}.csv", skipinitialspace=True, index_col="model")
    cells = result.cells.assign(sum=lambda cells: cells["n"] * cells["adjusted_mean"]).query("n > 0")
    sides = cells.groupby([cells["snp1"] + "-" + cells["snp2"], "label"])[["n", "sum"]].sum()
    between = (sides["sum"] ** 2 / sides["n"]).groupby(level=0).sum()
    assert len(between) == 15 and (result.models["n"] == recorded["effective individuals"].iloc[0]).all()
    np.testing.assert_allclose(between, recorded["vx"][between.index], atol=1e-4)


def test_fam_mdr(tmp_path):
    result = scanned(tmp_path, PEOPLE, *MEASUREMENT, "--null-model", "polygenic")
    assert result.summary["null_model"]["heritability"] == pytest.approx(0.471011, abs=1e-5)
    residuals = pd.read_csv(RECORDED / "polygenic.tsv", sep="\t")["environmental_residual"]
    expected = gpumdr.scan(PEOPLE[SNPS], pheno=residuals.to_numpy(), null_model="glm", permutations=0, threads=1)
    for column in ("snp1", "snp2", "model"):
        assert result.models[column].tolist() == expected.models[column].tolist()
    np.testing.assert_allclose(result.models["statistic"], expected.models["statistic"], rtol=1e-5, atol=1e-5)
