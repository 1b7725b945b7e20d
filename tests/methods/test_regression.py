"""The dose x dose regression against PLINK's `--epistasis`, and its screens against brute force."""

import numpy as np
import pandas as pd
import pytest

import gpumdr
from tests.backends.available import each_backend
from tests.engine.test_brute_force import BINARY, CONTINUOUS, awkward_study, check


@pytest.mark.parametrize("trait", ["binary", "continuous"])
def test_statistics_match_plink(tmp_path, plink, trait):
    study = tmp_path / "study"
    gpumdr.simulate(out=study, snps=15, samples=900, trait=trait, missing=0.02, maf="0.15-0.5", model="xor")
    out = plink("plink1.9", "--bfile", study, "--epistasis", "--epi1", 1, "--allow-no-sex", "--keep-allele-order")
    theirs = pd.read_csv(f"{out}.epi.{'cc' if trait == 'binary' else 'qt'}", sep=r"\s+")
    ours = gpumdr.scan(study, method="regression", null_model="glm", permutations=0).models
    both = ours.merge(theirs, left_on=["snp1", "snp2"], right_on=["SNP1", "SNP2"])
    assert len(both) == 105
    np.testing.assert_allclose(both["statistic"], both["STAT"], rtol=2e-3, atol=1e-3)


@each_backend
@pytest.mark.parametrize("scenario", BINARY + CONTINUOUS)
def test_the_screens_lose_nothing(make_backend, scenario):
    check(awkward_study(scenario), make_backend, method="regression")


def test_labels_follow_the_term_s_sign():
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.35, (3000, 2))
    for sign, labels in [(1, "HLLLHHLHH"), (-1, "LHHHLLHLL")]:
        trait = sign * doses.prod(axis=1) + rng.normal(size=3000)
        assert gpumdr.scan(doses, pheno=trait, method="regression", permutations=0).models["model"][0] == labels


def test_other_orders_are_refused():
    with pytest.raises(gpumdr.InputError, match="pairs only"):
        gpumdr.scan(awkward_study("plain"), method="regression", order=3)
