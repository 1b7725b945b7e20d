"""A quick look at what configs/families-null.toml and configs/families-planted.toml measure."""

import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import gpumdr
from gpumdr.options.scan import ScanOptions
from gpumdr.study.load import load_study

CONFIGS = Path(__file__).parents[2] / "configs"


def test_each_method_finds_its_planted_model():
    design = tomllib.loads((CONFIGS / "families-planted.toml").read_text())
    design["simulate"]["snps"], design["scan"]["threads"] = 10, 1
    for scenario in design["scenarios"].values():
        scenario["heritability"] = 0.1
    table = gpumdr.power(**design | {"replicates": 1}).table
    assert set(table["method"]) == set(design["methods"])
    assert (table["power_significant"] >= 0.5).all()


def test_power_compares_methods_for_genes_and_for_several_traits():
    study = {"snps": 40, "gene_size": 4, "ld": 0.9, "trait": "continuous", "traits": 2, "samples": 600}
    methods = {
        "genes": {"collapse": "cluster"},
        "variants": {},
        "traits": {"pheno_name": "trait,trait2", "combine": "pc1"},
    }
    table = gpumdr.power(
        replicates=1,
        simulate=study | {"model": "marchini_threshold", "heritability": 0.3},
        scan={"permutations": 19, "threads": 1},
        methods=methods,
    ).table
    assert table["power_significant"].tolist() == [1, 1, 1]


def test_linkage_inflates_a_coin_for_each_pair_but_not_one_for_each_family(tmp_path):
    linked = {"model": "recessive", "order": 1, "prevalence": 0.09, "heritability": 0.9, "linkage_only": True}
    by_family, by_pair = [], []
    for seed in range(12):
        gpumdr.simulate(out=tmp_path / f"s{seed}", seed=seed, families=60, children=5, affected=3, snps=15, **linked)
        study = load_study(tmp_path / f"s{seed}", ScanOptions(trios=True, sib_pairs=True))
        for p_values, scanned in ((by_family, study), (by_pair, replace(study, families=None))):
            result = gpumdr.scan(scanned, method="gmdr", folds=0, permutations=19, top=1, threads=1)
            p_values.append(result.models["p_adjusted"][0])
    # Under the null, the mean of twelve p-values is 0.525, with a standard deviation of 0.083.
    assert 0.3 < np.mean(by_family) < 0.75
    assert np.mean(by_pair) < 0.1


def test_a_replication_holds_its_level_under_linkage(tmp_path):
    study = {"families": 150, "children": 5, "affected": 3, "snps": 200, "maf": 0.5, "prevalence": 0.09}
    gpumdr.simulate(out=tmp_path / "first", model="xor", **study)
    gpumdr.simulate(
        out=tmp_path / "second", seed=2, model="recessive", order=1, heritability=0.9, linkage_only=True, **study
    )
    design = {"trios": True, "sib_pairs": True}
    result = gpumdr.scan(tmp_path / "first", method="gmdr", order=1, folds=0, permutations=0, threads=1, **design)
    z = gpumdr.replicate(result, tmp_path / "second", top=200, **design).models["statistic"]
    # The reported z is the smaller of two tests, so only its upper tail is held to the normal law.
    assert len(z) == 200 and 0.01 < np.mean(z > 1.645) < 0.1


def test_ugmdr_holds_its_level_under_linkage():
    linked = {"model": "recessive", "order": 1, "prevalence": 0.09, "heritability": 0.9, "linkage_only": True}
    p_values = []
    for seed in range(12):
        study = gpumdr.simulate(seed=seed, families=150, children=4, affected=2, snps=15, **linked)
        scan = partial(gpumdr.scan, study, method="gmdr", folds=0, permutations=19, top=1, threads=1)
        p_values.append([each.models["p_adjusted"][0] for each in (scan(), scan(null_model="glm", shuffle="random"))])
    by_default, freely = np.mean(p_values, axis=0)
    assert 0.3 < by_default < 0.75
    assert freely < 0.2


def test_a_test_of_interaction_turns_sibships_over_only_under_linkage(tmp_path):
    def by_default_and_freely(**settings):
        gpumdr.simulate(out=tmp_path / "s", force=True, families=150, children="2-5", snps=15, **settings)
        scan = partial(gpumdr.scan, tmp_path / "s", null_model="polygenic", permutations=19, top=1, threads=1)
        return scan(), scan(strata="none")

    linked = {"model": "recessive", "order": 1, "prevalence": 0.09, "heritability": 0.9, "linkage_only": True}
    results = [by_default_and_freely(seed=seed, **linked) for seed in range(12)]
    by_default, freely = np.mean([[each.models["p_adjusted"][0] for each in both] for both in results], axis=0)
    assert 0.3 < by_default < 0.75
    assert freely < 0.28
    by_default, freely = (each.summary["permutation_maxima"] for each in by_default_and_freely(polygenic=0.6))
    assert by_default == freely
