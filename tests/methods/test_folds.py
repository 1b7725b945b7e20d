"""Folds, consistency, the final model, and what a method refuses."""

import numpy as np
import pandas as pd
import pytest

from gpumdr.errors import InputError
from gpumdr.tables.final_model import consistency_columns
from tests.methods.variants import random_study, scores, set_up, tables_of
from tests.studies import make_study, null_of, random_doses


def parts(study, **options):
    return set_up(study, **options).description_coding.part


@pytest.mark.parametrize(("name", "kind"), [("mdr", "binary"), ("ordmdr", "ordinal"), ("qmdr", "continuous")])
def test_folds_are_stratified_seeded_and_blind_to_the_snps(name, kind):
    study = random_study(1, kind, n_samples=203, case_share=0.13)
    outcome, part = study.trait.outcome, parts(study, method=name)
    strata = [outcome > np.quantile(outcome, 0.7), outcome < np.median(outcome)]
    for members in [
        slice(None),
        *(strata if kind == "continuous" else outcome == np.unique(outcome)[:, None]),
    ]:
        assert np.ptp(np.bincount(part[members], minlength=10)) <= 1 + (kind == "continuous")
    other_snps = make_study(random_doses(np.random.default_rng(2), 3, 203), outcome, kind)
    assert (parts(other_snps, method=name) == part).all()
    assert np.mean(parts(study, method=name, seed=2) == part) < 0.3


@pytest.mark.parametrize("options", [{"folds": 7}, {"three_way_split": True}])
def test_matched_pairs_stay_together(options):
    doses = random_doses(np.random.default_rng(3), 3, 140)
    study = make_study(doses, np.arange(140) < 70, groups=np.arange(140) % 70, matched=True)
    part = parts(study, method="mdr", **options)
    assert (part[:70] == part[70:]).all()
    assert np.bincount(part).tolist() == ([20] * 7 if "folds" in options else [56, 56, 28])


def test_an_outlier_does_not_spoil_the_training_set_that_lacks_it():
    study = random_study(4, "continuous", missing=0)
    largest = null_of(study).scores.argmax()
    method = set_up(study, method="qmdr")
    tables = tables_of(study, method.coding, [(0, 1)])
    before = scores(method, tables)[0, 1 + method.coding.part[largest]]
    method.coding.values[largest] = 1e12
    assert scores(method, tables_of(study, method.coding, [(0, 1)]))[0, 1 + method.coding.part[largest]] == before


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("binary", {"method": "mdr", "folds": 1}, "2 or more, or 0"),
        ("binary", {"method": "mdr", "folds": 16}, "at least 16 cases, but the study has 15"),
        ("binary", {"method": "mdr", "folds": 5, "three_way_split": True}, "takes the place of --folds"),
        ("binary", {"method": "mdr", "folds": 0, "consistency_top": 3}, "--folds 0 has none"),
        (
            "binary",
            {"method": "mdr", "measure": "auc"},
            "one of balanced-accuracy, classification-error, .*fisher",
        ),
        ("binary", {"method": "mdr", "measure": "log-rank"}, "one of balanced-accuracy"),
        ("binary", {"method": "gmdr", "measure": "nmi"}, "one of balanced-accuracy, log-rank"),
        ("binary", {"method": "optmdr", "measure": "nmi"}, "does not use --measure.*mdr, gmdr, ormdr"),
        ("binary", {"method": "boost", "explicit_test": True}, "does not use --explicit-test.*mdr, k2, chi2"),
        ("binary", {"method": "chi2", "folds": 5}, "does not use --folds.*mdr, qmdr"),
        ("binary", {"method": "k2", "adjust": "none"}, "does not use --adjust.*mbmdr"),
        ("binary", {"method": "rmdr", "prevalence": 0.1}, "does not use --prevalence.*mdr, ormdr, optmdr"),
        ("binary", {"method": "qmdr"}, "needs a trait that is continuous.*mbmdr, regression, mdr, boost"),
        ("continuous", {"method": "gmdr", "measure": "log-rank"}, "needs a survival trait"),
        ("continuous", {"method": "qmdr", "explicit_test": True}, "does not use --explicit-test"),
        ("continuous", {"method": "mdr"}, "needs a trait that is binary.*mbmdr, regression, boost, qmdr, gmdr"),
        ("survival", {"method": "chi2"}, "needs a trait that is binary.*mbmdr, regression, boost, qmdr, gmdr"),
        ("survival", {"method": "gmdr", "measure": "log-rank", "transform": "rank"}, "without --transform"),
        ("ordinal", {"method": "k2"}, "needs a trait that is binary.*ordmdr"),
    ],
)
def test_refusals_name_the_choices(kind, options, message):
    with pytest.raises(InputError, match=message):
        set_up(random_study(5, kind, case_share=0.1), **options)


def test_a_trait_with_many_classes_is_not_ordinal():
    study = make_study(random_doses(np.random.default_rng(6), 3, 300), np.arange(300), "ordinal")
    with pytest.raises(InputError, match="up to 20 classes, but y has 300"):
        set_up(study, method="ordmdr")


def test_consistency():
    columns = consistency_columns(np.array([[0, 0, 1, 3], [2, 3, 0, 0], [3, 3, 3, 3]]), 3)
    assert columns["consistency"].tolist() == [2, 2, 0]
    assert columns["top_k_consistency"].tolist() == [3, 3, 0]


def frame(**columns):
    return pd.DataFrame({"order": [1, 1, 2, 2, 3, 3], "rank": [1, 2] * 3, **columns}, index=list("abcdef"))


@pytest.mark.parametrize(
    ("testing", "consistency", "chosen"),
    [
        ([0.5, 0.9, 0.7, 0.9, 0.6, 0.9], [9, 1, 4, 6, 9, 1], 2),
        ([0.5, 0.5, 0.7, 0.5, 0.7, 0.5], [9, 1, 4, 6, 9, 1], 4),
        ([0.5, 0.5, 0.7, 0.5, 0.7 + 1e-15, 0.5], [9, 1, 9, 1, 9, 1], 2),
    ],
)
def test_the_final_model_predicts_best_then_is_consistent_then_small(testing, consistency, chosen):
    method = set_up(random_study(7, "binary"), method="mdr")
    assert method.final_model(frame(testing_accuracy=testing, consistency=consistency)) == chosen


def test_the_final_model_of_a_three_way_split():
    method = set_up(random_study(7, "binary"), method="mdr", three_way_split=True)
    models = frame(testing_accuracy=[0.6, 0.5, 0.6, 0.7, 0.8, 0.6], validation_accuracy=[0.5, 0.9, 0.9, 0.7, 0.6, 0.9])
    assert method.final_model(models) == 3


@pytest.mark.parametrize("options", [{"method": "mdr", "folds": 0}, {"method": "chi2"}])
def test_without_validation_there_is_no_final_model(options):
    assert set_up(random_study(7, "binary"), **options).final_model(frame()) is None
