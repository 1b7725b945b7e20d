"""Variants whose permutations repeat more than the statistic: the first model's test, Greene's, and genes."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.study.collapse import cluster
from tests.engine.brute_force import count_tables, to_digits
from tests.methods.variants import all_combinations, in_genes, random_study, rare_variant_study, set_up, tables_of
from tests.studies import make_study, plan_of, random_doses
from tests.study.files import write_bed


def first_model(study, method, order, permutation):
    """By brute force: its row, its testing value and its consistency."""
    chosen, levels = all_combinations(study, order), study.genotypes.levels(slice(None))
    firsts = to_digits(method.score(count_tables(levels, method.coding, chosen, permutation))).argmax(axis=0)
    tables = count_tables(levels, method.description_coding, chosen[firsts[:1]], permutation)
    return firsts[0], method.describe(tables).columns[method.testing_column][0], np.sum(firsts[1:] == firsts[0])


@pytest.mark.parametrize(
    ("test", "options"),
    [
        ("testing", {"method": "mdr", "folds": 5}),
        ("consistency", {"method": "mdr", "folds": 5}),
        ("consistency", {"method": "qmdr", "folds": 4}),
        ("testing", {"method": "mdr", "measure": "chi-square", "three_way_split": True}),
    ],
)
def test_the_first_model_by_brute_force(test, options):
    study = random_study(1, "binary" if options["method"] == "mdr" else "continuous", 100, 9, effect=0.5)
    options = options | {"test": test, "order": "1-2", "permutations": 39, "top": 3, "null_model": "glm"}
    job, models = plan_of(study, **options).job, gpumdr.scan(study, **options).models
    draws, p_values = [np.arange(100), *(job.permutations[index] for index in range(39))], []
    for order in (1, 2):
        values = np.array([first_model(study, job.statistic, order, draw)[1 + (test != "testing")] for draw in draws])
        p_values.append(np.mean(values >= values[:, None] - 1e-9, axis=1))
    assert models["p_adjusted"][[0, 3]].tolist() == pytest.approx([each[0] for each in p_values])
    assert models.drop([0, 3])[["p_adjusted", "verdict"]].isna().all(axis=None)
    omnibus = gpumdr.scan(study, correction="omnibus", **options).models["p_adjusted"][[0, 3]]
    smallest = np.min(p_values, axis=0)[1:]
    assert omnibus.tolist() == pytest.approx([max(p[0], (1 + np.sum(smallest <= p[0] + 1e-9)) / 40) for p in p_values])


@pytest.mark.parametrize(
    "options", [{"method": "mdr"}, {"method": "chi2", "backend": "numpy"}, {"method": "mdr", "missing_level": True}]
)
def test_the_explicit_correction_scans_shuffled_genotypes(options):
    study = random_study(2, "binary", 120, 25)
    job = plan_of(study, correction="explicit", **options).job
    result, status = gpumdr.scan(study, correction="explicit", permutations=4, **options), study.trait.outcome
    for index, maximum in enumerate(result.summary["permutation_maxima"]):
        before, after = study.genotypes.doses(slice(None)), job.stand_ins(index).doses(slice(None))
        assert np.mean(before != after) > 0.3
        for side in (0, 1):
            assert (np.sort(before[:, status == side]) == np.sort(after[:, status == side])).all()
        assert (
            gpumdr.scan(make_study(after, status), permutations=0, top=1, **options).models["statistic"][0] == maximum
        )


def test_the_explicit_correction_sees_through_main_effects():
    rng = np.random.default_rng(3)
    doses = np.hstack([random_doses(rng, 6, 300, 0, (0.3, 0.5)) for _ in ("controls", "cases")])
    study, options = make_study(doses, np.arange(600) >= 300), {"method": "chi2", "permutations": 39}
    assert gpumdr.scan(study, **options).models["p_adjusted"][0] == 0.025
    assert gpumdr.scan(study, correction="explicit", **options).models["p_adjusted"][0] > 0.05


def best_in_gene(study, rows, permutation):
    """Each sample's H or L under the permuted trait, by the final model of an ordinary cross-validated scan."""
    method, levels, best = set_up(study, method="mdr", order="1-2"), study.genotypes.levels(slice(None)), (-1, None)
    for order in (1, 2)[: len(rows)]:
        chosen = np.array(list(combinations(rows, order)))
        tables = count_tables(levels, method.coding, chosen, permutation)
        first, described = to_digits(method.score(tables))[:, 0].argmax(), method.describe(tables)
        if (testing := described.columns["testing_accuracy"][first]) > best[0] + 1e-10:
            cube = np.pad(described.labels[first].reshape((3,) * order) == "H", (0, 1))
            best = testing, cube[tuple(levels[chosen[first]])]
    return best[1]


def test_every_permutation_rebuilds_the_best_models(tmp_path):
    study, genes = random_study(4, "binary", 150, 10, effect=0.5), [[0, 2, 3], [1, 4, 5, 6], [7], [8, 9]]
    options = {"method": "chi2", "collapse": "best", "genes": in_genes(genes, tmp_path), "permutations": 9}
    result, permutations = gpumdr.scan(study, **options), plan_of(study, permutations=9).job.permutations
    maxima = []
    for permutation in [np.arange(150), *(permutations[index] for index in range(9))]:
        factors = np.array([best_in_gene(study, rows, permutation) for rows in genes], np.uint8)
        collapsed = make_study(factors, study.trait.outcome[permutation])
        method = set_up(collapsed, method="chi2")
        maxima.append(method.score(tables_of(collapsed, method.coding, all_combinations(collapsed, 2))).max())
    assert [result.models["statistic"][0], *result.summary["permutation_maxima"]] == pytest.approx(maxima)
    assert result.extras["genes"]["n_snps"].tolist() == [3, 4, 1, 2]
    assert result.extras["genes"]["snps_used"][2] == "S7"


def test_clusters_are_the_haplotype_groups():
    rng = np.random.default_rng(5)
    group = rng.permutation(np.arange(3).repeat([1000, 700, 300]))
    levels = np.where(rng.random((60, 2000)) < 0.03, 1, (np.arange(60)[:, None] // 20 < group) * 2).astype(np.uint8)
    levels[:, 0], levels[0, 1:50] = 3, 3
    assert cluster(levels, 10).tolist() == [3, *group[1:]]


@pytest.mark.parametrize(("carriers", "sizes"), [(9, [200]), (15, [185, 15])])
def test_rare_carriers_are_pooled_into_groups_of_the_least_size(carriers, sizes):
    assert np.bincount(cluster(np.eye(carriers, 200, dtype=np.uint8), 10)).tolist() == sizes


def test_groups_follow_the_load_of_many_rare_alleles():
    levels = np.random.default_rng(9).binomial(2, 0.02, (30, 3000)).astype(np.uint8)
    groups, loads = cluster(levels, 10), levels.sum(axis=0)
    assert ((groups == 0) == (loads == 0)).all()
    assert loads[groups == 2].mean() > loads[groups == 1].mean() + 1


def test_regions_find_what_their_rare_variants_cannot(tmp_path):
    study, genes = rare_variant_study(6, 2000, effect=1.5)
    assert gpumdr.scan(study, permutations=39).models["p_adjusted"][0] > 0.05
    best = gpumdr.scan(study, collapse="cluster", genes=in_genes(genes, tmp_path), permutations=39).models.iloc[0]
    assert (best["snp1"], best["snp2"], best["verdict"]) == ("G0", "G1", "significant")


@pytest.mark.parametrize(
    "options",
    [
        {"test": "consistency"},
        {"correction": "explicit"},
        {"collapse": "best"},
        {"aggregate": True},
        {"missing_level": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_shards_and_resumed_runs_give_one_answer(tmp_path, options):
    study = random_study(7, "binary", 120, 12, effect=0.4)
    bed = write_bed(tmp_path / "study", study.genotypes.doses(slice(None)), study.trait.outcome.astype(int) + 1)
    names = pd.read_csv(f"{bed}.bim", sep=r"\s+", header=None)[1]
    names.to_frame().assign(gene=[f"G{row // 2}" for row in range(12)]).to_csv(
        tmp_path / "genes", sep=" ", header=False, index=False
    )
    options = options | {"method": "mdr", "folds": 3, "permutations": 19, "top": 4}
    options["genes"] = tmp_path / "genes" if "collapse" in options else None
    whole = gpumdr.scan(bed, **options)
    for number in (1, 2, 3):
        gpumdr.scan(bed, out=tmp_path / "part", shard=(number, 3), threads=2, **options)
    pd.testing.assert_frame_equal(gpumdr.merge(tmp_path / "part").models, whole.models)

    def interrupt(progress, _):
        if progress.done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(bed, out=tmp_path / "run", progress=interrupt, **options)
    resumed = gpumdr.scan(bed, out=tmp_path / "run", **options)
    pd.testing.assert_frame_equal(resumed.models, whole.models)
    assert resumed.summary["permutation_maxima"] == whole.summary["permutation_maxima"]
    if options.keys() & {"collapse", "test"}:  # a result without SNPs, and one without a threshold
        assert gpumdr.report(resumed, out=tmp_path / "run.html", models=1).stat().st_size
    assert gpumdr.scan(bed, dry_run=True, **options).seconds > 0


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("binary", {"method": "mdr", "test": "testing", "folds": 0}, "needs cross-validation"),
        ("binary", {"method": "mdr", "test": "testing", "correction": "gamma"}, "maxt.* or .*omnibus"),
        ("binary", {"method": "mdr", "test": "testing", "search": "ants"}, "exhaustive"),
        ("binary", {"test": "testing"}, "does not use"),
        ("binary", {"collapse": "best"}, "needs .*genes"),
        ("continuous", {"correction": "explicit"}, "binary or ordinal"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(gpumdr.InputError, match=words):
        gpumdr.scan(random_study(8, kind), **options)
