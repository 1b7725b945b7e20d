"""The false discovery rate, against its definition and across every way to split a scan."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.engine import scheduler
from gpumdr.engine.tiles import Shape
from gpumdr.simulation.measures import snp_sets
from gpumdr.tables.counting import observed_tables
from tests.studies import make_study, random_doses, statistic_of

FDR = {"correction": "fdr", "null_model": "glm", "threads": 1}
SPLIT = FDR | {"top": 25, "permutations": 39}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gpumdr.simulate(model="xor,xor,xor", heritability=0.1, snps=60, samples=600, missing=0.01, out="study")
    return "study"


@pytest.mark.parametrize(("method", "kind"), [("chi2", "binary"), ("mbmdr", "continuous"), ("beam", "binary")])
@pytest.mark.parametrize("top", [7, 500])
def test_q_values_follow_their_definition(method, kind, top, tmp_path):
    rng = np.random.default_rng(5)
    doses = random_doses(rng, 14, 200, 0.02)
    trait = (doses[0] == 1) * 1.0 + rng.normal(size=200)
    trait = trait > 0.4 if kind == "binary" else trait
    shuffles = rng.permuted(np.tile(np.arange(200), (20, 1)), axis=1)
    np.save(tmp_path / "shuffles.npy", shuffles)

    def all_statistics(values):
        study = make_study(doses, values, kind)
        statistic = statistic_of(study, method=method)
        pairs = np.array(list(combinations(range(14), 2)))
        return statistic.score(observed_tables(study.genotypes, statistic.coding, pairs))[:, 0]

    options = FDR | {"method": method, "top": top, "permutation_file": tmp_path / "shuffles.npy"}
    models = gpumdr.scan(make_study(doses, trait, kind), **options).models
    observed = np.sort(all_statistics(trait))[::-1][:top]
    permuted = np.concatenate([all_statistics(trait[shuffle]) for shuffle in shuffles])
    rates = [((permuted >= t - 1e-8).sum() + 1) / (21 * (observed >= t - 1e-8).sum()) for t in observed]
    np.testing.assert_allclose(models["q_value"], [min(1, *rates[rank:]) for rank in range(len(rates))])
    by_maxt = gpumdr.scan(make_study(doses, trait, kind), **options | {"correction": "maxt"}).models
    np.testing.assert_array_equal(models["p_adjusted"], by_maxt["p_adjusted"])


def assert_same(result, whole):
    pd.testing.assert_frame_equal(result.models, whole.models)
    assert result.summary["threshold"] == whole.summary["threshold"]


@pytest.mark.parametrize("more", [{}, {"method": "mdr", "folds": 3}, {"order": "1-2", "method": "k2"}], ids=str)
def test_shards_with_different_top_lists_merge(study, more):
    for number in (1, 2, 3):
        gpumdr.scan(study, out="part", shard=(number, 3), **SPLIT | more)
    assert_same(gpumdr.merge("part"), gpumdr.scan(study, **SPLIT | more))


def test_a_resumed_scan_counts_nothing_twice(study, monkeypatch):
    whole = gpumdr.scan(study, **SPLIT)
    monkeypatch.setattr(scheduler, "choose_shape", lambda *_: Shape(20, 512, 20))

    def after(n_units):
        units = iter(range(n_units))

        def progress(*_):
            if next(units, None) is None:
                raise KeyboardInterrupt

        return progress

    # A smaller batch makes the one under way start again.
    for n_units, batch in [(4, 1024), (1, 1024), (3, 10), (2, 10)]:
        monkeypatch.setattr("gpumdr.engine.memory._LARGEST_BATCH", batch)
        with pytest.raises(KeyboardInterrupt):
            gpumdr.scan(study, out="run", progress=after(n_units), **SPLIT)
    assert Path("run.checkpoint.npz").exists()
    assert_same(gpumdr.scan(study, out="run", **SPLIT), whole)


def test_a_dask_cluster_gives_the_same_answer(study):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, processes=False, dashboard_address=None, protocol="tcp") as cluster:
        result = gpumdr.scan(study, scheduler=cluster.scheduler_address, **SPLIT | {"threads": None})
    assert_same(result, gpumdr.scan(study, **SPLIT))


def test_discoveries_are_rechecked_and_a_cut_list_is_noted():
    study = gpumdr.simulate(model=["xor"] * 8, trait="continuous", heritability=0.012, snps=60, samples=2000)
    result = gpumdr.scan(study, permutations=99, top=30, alpha=0.1, **FDR)
    models = result.models
    passed = models["q_value"] <= 0.1
    assert (passed & (models["p_adjusted"] > 0.1)).any()
    assert (models["recheck"].notna() == passed).all()
    assert models["statistic"][~passed].max() <= result.summary["threshold"] < models["statistic"][passed].min()
    assert len(set(snp_sets(models[models["verdict"] == "significant"])) & set(snp_sets(study.truth))) >= 5
    assert not any("cut the list" in note for note in result.summary["notes"])
    assert any("cut the list" in note for note in gpumdr.scan(study, permutations=99, top=2, **FDR).summary["notes"])


def test_a_search_is_refused(study):
    with pytest.raises(gpumdr.InputError, match="which a search does not score"):
        gpumdr.scan(study, search="ants", **FDR)
