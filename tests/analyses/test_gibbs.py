"""The sampler, against an exact sum over every partition."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.simulation.measures import snp_sets
from tests.studies import make_study, random_doses

BEAM = {"method": "beam", "null_model": "glm", "permutations": 0, "threads": 1}


def partitions(snps, largest):
    """Every way to put some of the SNPs into modules."""
    if not snps:
        yield ()
        return
    first, *rest = snps
    yield from partitions(rest, largest)
    for size in range(largest):
        for others in combinations(rest, size):
            for modules in partitions([snp for snp in rest if snp not in others], largest):
                yield (frozenset([first, *others]), *modules)


def small_study():
    """The seed gives two pairs, a single SNP and a triple about even odds, so that many partitions have weight."""
    rng = np.random.default_rng(1701)
    doses = random_doses(rng, 6, 200, 0.01, maf=(0.4, 0.5))
    doses[5] = np.where(rng.random(200) < 0.95, doses[0], doses[5])
    carries = doses == 1
    liability = 1.8 * (carries[0] ^ carries[1]) + 1.8 * (carries[2] ^ carries[3]) + carries[4] + rng.normal(size=200)
    return make_study(doses, liability > np.median(liability))


@pytest.mark.parametrize(("modules", "near", "required"), [(None, 0, 0), (1, 0, 0), (None, 1, 0), (None, 0, 1)])
def test_posteriors_match_an_exact_enumeration(modules, near, required):
    study = small_study()
    scored = gpumdr.scan(study, order="1-3", **BEAM).models
    weights = dict(zip(snp_sets(scored), np.exp(scored["statistic"]), strict=True))
    if near:
        study = replace(study, snps=study.snps.assign(chr="1", pos=[1, 100_001, 300_000, 400_001, 600_000, 800_000]))
    if required:
        study = replace(study, required=np.isin(np.arange(6), [0, 2]))

    exact, total = Counter(), 0.0
    for partition in partitions(list(study.snps["id"]), 3):
        joint = [module for module in partition if len(module) > 1]
        if len(joint) > (modules or 6) or any(
            (near and {"S0", "S1"} <= module) or (required and not {"S0", "S2"} & module) for module in joint
        ):
            continue
        weight = np.prod([weights[module] * 0.25 ** len(module) for module in partition])  # q = 1 / 6
        total += weight
        for module in partition:
            exact.update({module: weight, **{(snp, len(module) > 1): weight for snp in module}})

    result = gpumdr.scan(study, order=3, search="gibbs", modules=modules, sweeps=8000, **BEAM)
    for column, joint in (("posterior_alone", False), ("posterior_joint", True)):
        expected = np.array([exact[snp, joint] / total for snp in result.extras["snps"]["snp"]])
        assert ((expected > 0.1) & (expected < 0.9)).any()
        np.testing.assert_allclose(result.extras["snps"][column], expected, atol=0.03)
    expected = [exact[model] / total for model in snp_sets(result.models)]
    np.testing.assert_allclose(result.models["posterior"], expected, atol=0.03)
    assert result.summary["chains"]["3"]["agree"]


def test_two_modules_are_held_at_once_unless_only_one_is_allowed():
    study = gpumdr.simulate(model="xor,xor", heritability=0.08, snps=40, samples=2000)
    models = gpumdr.scan(study, search="gibbs", **BEAM).models
    assert set(snp_sets(models[:2])) == set(snp_sets(study.truth))
    assert (models["posterior"][:2] > 0.9).all()
    assert gpumdr.scan(study, search="gibbs", modules=1, **BEAM).models["posterior"].sum() <= 1


def test_short_chains_say_that_they_disagree():
    study = gpumdr.simulate(model=["xor"] * 4, heritability=0.1, snps=120, samples=4000)
    summary = gpumdr.scan(study, search="gibbs", sweeps=30, **BEAM).summary
    assert not summary["chains"]["2"]["agree"]
    assert any("disagree" in note for note in summary["notes"])
    unswept = gpumdr.scan(study, search="gibbs", evaluations=50, **BEAM)
    assert unswept.models["posterior"].isna().all()
    assert any("too few" in note for note in unswept.summary["notes"])


def test_shards_give_the_same_files_as_one_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gpumdr.simulate(model="xor", heritability=0.1, snps=30, samples=600, out="study")
    options = BEAM | {"search": "gibbs", "permutations": 5, "order": "2-3", "top": 5}
    whole = gpumdr.scan("study", out="whole", **options)
    for number in (1, 2):
        gpumdr.scan("study", out="part", shard=(number, 2), **options)
    gpumdr.merge("part", out="merged")
    for suffix in (".tsv", ".snps.tsv"):
        assert (tmp_path / f"merged{suffix}").read_text() == (tmp_path / f"whole{suffix}").read_text()
    pd.testing.assert_frame_equal(gpumdr.load("merged").extras["snps"], whole.extras["snps"], check_dtype=False)
