"""The measures that need each sample's cell, missing calls as a level, and scores of several traits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import gpumdr
from gpumdr.analyses.combined_traits import combine_traits
from gpumdr.study.model import Trait
from gpumdr.tables.samples import Samples, cells_of, holders_of
from tests.cli.commands import run
from tests.engine.brute_force import count_tables
from tests.methods import definitions
from tests.methods.variants import Variant, all_combinations, random_study, set_up, several_traits
from tests.studies import plan_of

RECORDED = Path(__file__).parent / "recorded"


def scores(study, method, combinations):
    identity = np.arange(study.genotypes.n_samples, dtype=np.uint32)[None]
    return method.score_entries(study.genotypes, identity, np.array(combinations), np.zeros(len(combinations), int))


def assert_follows(definition, study, combination, **options):
    """On the whole sample, over folds, and on a three-way split. `definition` takes two masks of samples."""
    everyone = np.ones(study.genotypes.n_samples, bool)
    whole = set_up(study, folds=0, **options)
    assert scores(study, whole, [combination])[0] == pytest.approx([definition(everyone, everyone)])

    method = set_up(study, folds=3, **options)
    held_out = [method.coding.part == fold for fold in range(3)]
    training = [definition(~out, ~out) for out in held_out]
    assert scores(study, method, [combination])[0] == pytest.approx([np.mean(training), *training])
    weights = np.sum(held_out, axis=1) if options.get("measure") == "brier" else None
    testing = np.average([definition(~out, out) for out in held_out], weights=weights)
    columns = method.describe_models(study.genotypes, np.array([combination])).columns
    assert columns[method.testing_column] == pytest.approx([testing])

    method = set_up(study, three_way_split=True, **options)
    first, second = (method.description_coding.part == part for part in range(2))
    assert scores(study, method, [combination])[0] == pytest.approx([definition(first, first)] * 2)
    columns = method.describe_models(study.genotypes, np.array([combination])).columns
    assert columns[method.testing_column] == pytest.approx([definition(first, second)])


@pytest.mark.parametrize(
    "variant", [Variant("mdr"), Variant("qmdr", "continuous"), Variant("gmdr", "continuous")], ids=str
)
def test_tables_from_cells_are_those_of_the_permuted_trait(variant):
    study = random_study(1, variant.kind, n_snps=6)
    job = plan_of(study, **variant.options(3), permutations=5, null_model="glm").job
    coding, holders = job.statistic.coding, holders_of(job.permutations, range(2, 5))
    for order in (1, 2, 5):
        chosen = all_combinations(study, order)
        cells = cells_of(
            study.genotypes, chosen.repeat(3, axis=0), permuted=(holders, np.tile(np.arange(3), len(chosen)))
        )
        found = Samples.of(order, 3, cells, coding).tables(coding)
        expected = count_tables(study.genotypes.levels(slice(None)), coding, chosen, job.permutations[3])
        for ours, theirs in zip(found[1:], expected[1:], strict=True):
            assert (ours is theirs is None) or ours[1::3] == pytest.approx(theirs)


@pytest.mark.parametrize(
    "variant",
    [
        *map(Variant, ["mdr", "rmdr", "optmdr"]),
        *(Variant(method, "continuous") for method in ("qmdr", "gmdr")),
        Variant("ordmdr", "ordinal"),
    ],
    ids=str,
)
def test_a_missing_call_is_a_fourth_genotype(variant):
    study = random_study(2, variant.kind, 240, missing=0.2)

    def definition(training, tested):
        return definitions.statistic(variant, study, (0, 1), training, tested, n_levels=4)

    assert_follows(definition, study, (0, 1), method=variant.method, missing_level=True)


def test_informative_missing_calls_are_found_and_labelled():
    rng = np.random.default_rng(3)
    doses = rng.binomial(2, [[0.8], [0.3], [0.5]], (3, 600)).astype(float)
    doses[1, rng.random(600) < 0.3] = np.nan
    status = rng.random(600) < np.where(np.isnan(doses[1]) & (doses[0] == 2), 0.95, 0.3)
    options = {"pheno": status * 1, "method": "chi2", "permutations": 19}
    best = gpumdr.scan(doses.T, missing_level=True, **options).models.iloc[0]
    assert best["statistic"] > 5 * gpumdr.scan(doses.T, **options).models["statistic"][0]
    labels = np.reshape(list(best["model_with_missing"]), (4, 4))
    assert best["p_adjusted"] == 0.05
    assert "".join(labels[:, 3]) == "LLHO"
    assert "".join(labels[:3, :3].ravel()) == best["model"]


def kaplan_meier(time, event, points):
    steps = [1 - np.sum(event & (time == point)) / max(np.sum(time >= point), 1) for point in points]
    return np.cumprod(steps)


def one_less_brier(time, event, cell, training, tested):
    """`cell` is -1 without a call. At equal times, events come before censoring."""
    points = np.unique(time[event])
    overall = kaplan_meier(time[training], event[training], points)

    def curve(members):
        return kaplan_meier(time[training & members], event[training & members], points)

    high = [each for each in set(cell) - {-1} if stats.gmean(1 + curve(cell == each) - overall) < 1 - 1e-12]
    groups = [np.isin(cell, high), ~np.isin(cell, high) & (cell >= 0)]
    predicted = np.select([group[:, None] for group in groups], [*map(curve, groups)], overall)
    lost = np.unique(time[~event])
    staying = np.array([1 - np.sum(~event & (time == t)) / np.sum((time > t) | (~event & (time == t))) for t in lost])
    uncensored = np.vectorize(lambda t: staying[lost < t].prod())
    dead = event[:, None] & (time[:, None] <= points)
    alive = ~dead & (time[:, None] >= points)
    losses = dead * predicted**2 / uncensored(time)[:, None] + alive * (1 - predicted) ** 2 / uncensored(points)
    return 1 - losses[tested].mean()


@pytest.mark.parametrize(("decimals", "time_points"), [(9, 1000), (1, 1000), (9, 8)])
def test_brier(decimals, time_points):
    study = random_study(4, "survival", 121)
    time, event = np.sqrt(study.trait.outcome).round(decimals), study.trait.event
    study = replace(study, trait=Trait("y", "survival", time, event))
    if time_points < event.sum():
        points = np.sort(time[event])[np.ceil(np.arange(1, 9) / 8 * event.sum()).astype(int) - 1]
        time = np.array([points[points >= t][0] if died else t for t, died in zip(time, event, strict=True)])
    for combination in [(0, 1), (1, 2, 3)]:
        levels = study.genotypes.levels(combination)
        cell = np.where((levels < 3).all(axis=0), 3 ** np.arange(len(levels)) @ levels, -1)

        def definition(training, tested, cell=cell):
            return one_less_brier(time, event, cell, training, tested)

        assert_follows(definition, study, combination, method="gmdr", measure="brier", time_points=time_points)


def test_hotelling_is_the_two_sample_test():
    study = combine_traits(several_traits(random_study(5, "continuous", 300), 5), "pc1")

    def definition(training, tested):
        sets = [definitions.samples_of(study, (0, 1), chosen) for chosen in (training, tested)]
        high = definitions.above_average(*sets)
        traits = study.trait.parts[tested & (study.genotypes.levels((0, 1)) < 3).all(axis=0)]
        return sm.stats.test_mvmean_2indep(traits[high], traits[~high]).statistic

    assert_follows(definition, study, (0, 1), method="qmdr", measure="hotelling")


@pytest.mark.parametrize(("measure", "column"), [("t", "t"), ("hotelling", "hotelling_f")])
def test_multi_qmdr_matches_the_original_program(tmp_path, measure, column):
    options = f"--method qmdr --pheno-name y1,y2,y3 --combine pc1 --measure {measure} --folds 0 --permutations 0"
    run("scan", RECORDED / "mv.txt", *options.split(), "--out", tmp_path / "out")
    found, recorded = (pd.read_csv(file, sep="\t") for file in (tmp_path / "out.tsv", RECORDED / "multi_qmdr.tsv"))
    found = found.set_index(found["snp1"] + "," + found["snp2"])["statistic"]
    assert found[recorded["snps"]].tolist() == pytest.approx(recorded[column].tolist(), abs=6e-5)


def test_the_gee_score_of_a_status_and_a_measurement():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame(rng.binomial(2, 0.4, (200, 2)), columns=["A", "B"]).assign(age=rng.normal(50, 9, 200))
    frame["size"] = frame["age"] / 9 + rng.normal(size=200)
    frame["ill"] = (frame["size"] + rng.normal(size=200) > 6) + 1
    frame.loc[:9, "size"] = np.nan
    result = gpumdr.scan(
        frame[["A", "B"]], pheno=frame[["ill", "size"]], covar=frame[["age"]], pheno_name="ill,size", combine="gee",
        method="gmdr", null_model="glm", permutations=0,
    )  # fmt: skip

    frame = frame.dropna()
    design = sm.add_constant(frame["age"])
    status, size = sm.GLM(frame["ill"] - 1, design, sm.families.Binomial()).fit(), sm.OLS(frame["size"], design).fit()
    pearson = np.column_stack([status.resid_pearson, size.resid / size.resid.std()])
    weights = np.column_stack([np.sqrt(status.mu * (1 - status.mu)), np.ones(len(frame))])
    score = pd.Series((weights * (pearson @ np.linalg.inv(np.corrcoef(pearson.T)))).sum(axis=1), frame.index)
    found = result.cells.set_index(["dose1", "dose2"])["mean"]
    assert result.summary["samples"] == 190
    assert found.tolist() == pytest.approx(score.groupby([frame["A"], frame["B"]]).mean().tolist(), abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("continuous", {"method": "gmdr", "measure": "brier"}, "needs a survival trait"),
        ("survival", {"method": "gmdr", "measure": "brier", "transform": "rank"}, "reads the trait itself"),
        ("survival", {"method": "gmdr", "time_points": 5}, "gmdr.*brier"),
        ("continuous", {"method": "qmdr", "measure": "hotelling"}, "several traits"),
        ("continuous", {"method": "qmdr", "measure": "brier"}, "t, hotelling"),
        ("continuous", {"combine": "pc1"}, "two or more traits"),
        ("binary", {"missing_level": True}, "does not use"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(gpumdr.InputError, match=words):
        gpumdr.scan(random_study(7, kind), **options)


def test_a_trait_that_repeats_the_others_is_refused():
    study = random_study(8, "continuous")
    twice = Trait("twice", "continuous", 2 * study.trait.outcome)
    with pytest.raises(gpumdr.InputError, match="follows from the others"):
        combine_traits(replace(study, other_traits=(twice,)), "gee")
