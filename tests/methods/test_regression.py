"""The dose x dose regression against PLINK's `--epistasis`, and its screens against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.backends.cpu import CpuBackend
from gpumdr.backends.protocol import Tile
from gpumdr.engine.worker import Worker
from gpumdr.study.genotypes import Genotypes
from tests.backends.available import each_backend
from tests.engine.test_brute_force import BINARY, CONTINUOUS, awkward_study, check
from tests.studies import make_study, plan_of, random_doses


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


@pytest.mark.parametrize("scenario", BINARY + CONTINUOUS)
@pytest.mark.parametrize("complete", [True, False], ids=["one transform", "as it is"])
def test_the_screens_of_a_group_lose_nothing(scenario, complete):
    study = awkward_study(scenario, 19)
    if complete:
        study = replace(study, genotypes=Genotypes.from_doses(study.genotypes.doses(slice(None)) % 3))
    check(study, CpuBackend, method="regression", shuffle="group", permutations=40)


@pytest.mark.parametrize("n_samples", [300, 200_000])
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shuffle", ["group", "random"])
def test_the_bound_is_tight_and_holds_for_near_copies_and_rare_alleles(n_samples, binary, shuffle):
    rng = np.random.default_rng(1)
    doses = random_doses(rng, 7, n_samples, 0)
    doses[1:3], doses[5:] = doses[0], 0
    doses[2, :3], doses[5, :9], doses[6, 8:20] = (doses[2, :3] + 1) % 3, 1, 1
    values = rng.normal(size=n_samples) + 0.1 * doses[0]
    study = make_study(doses, values > 1 if binary else values, "binary" if binary else "continuous")
    job = plan_of(study, method="regression", shuffle=shuffle, permutations=6, null_model="glm").job
    backend, method = CpuBackend(job.genotypes, job.scan_order), job.statistic
    traits, tile = Worker(job, [backend]).traits(range(6)), Tile((), range(7), range(7), range(6))
    found = backend.screen(method.screen(2), traits, tile, np.full((6, 1), -np.inf, np.float32), 126)
    pairs = np.sort(job.scan_order[np.column_stack(found[:2])], axis=1)
    needed = method.to_bound(method.score(backend.tabulate(traits, pairs, found.resample)))[:, 0]
    assert len(needed) == 126 and (found.bound >= needed).all()
    # A binary trait's bound includes both doses, so it lies two degrees of freedom higher.
    assert np.quantile(found.bound - needed, 0.25) < (2 if binary else 0.2)
    for floor in needed[needed > 0.5][::5]:
        kept = backend.screen(method.screen(2), traits, tile, np.full((6, 1), floor * (1 - 1e-6), np.float32), 126)
        assert set(zip(*kept[:3], strict=True)) >= set(zip(*found.take(needed >= floor)[:3], strict=True))


def test_labels_follow_the_term_s_sign():
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.35, (3000, 2))
    for sign, labels in [(1, "HLLLHHLHH"), (-1, "LHHHLLHLL")]:
        trait = sign * doses.prod(axis=1) + rng.normal(size=3000)
        assert gpumdr.scan(doses, pheno=trait, method="regression", permutations=0).models["model"][0] == labels


def test_other_orders_are_refused():
    with pytest.raises(gpumdr.InputError, match="pairs only"):
        gpumdr.scan(awkward_study("plain"), method="regression", order=3)
