"""Whole scans of public data, against the recorded results of other programs."""

import numpy as np
import pandas as pd
import pytest

import gpumdr


def by_pair(frame, first, second):
    return frame.set_index(pd.Index(map(frozenset, zip(frame[first], frame[second], strict=True))))


def plink_boost(file):
    return by_pair(pd.read_csv(file, sep=r"\s+"), "SNP1", "SNP2")["STAT"]


def test_boost_matches_plink_on_asthma(public_data):
    result = gpumdr.scan(public_data / "asthma/asthma", method="boost", permutations=0, top=2000)
    models = by_pair(result.models, "snp1", "snp2")
    plink = plink_boost(public_data / "asthma/plink19_boost_epi1_1.epi.cc.gz")
    assert len(models) == len(plink) == 1275
    differing = models[(models["statistic"] - plink[models.index]).abs() > 0.01]
    # PLINK's iteration stops early on tables with empty cells.
    assert len(differing) <= 3
    assert differing["model"].str.contains("O").all()


def test_boost_matches_plink_on_the_mice(public_data):
    folder = public_data / "mouse"
    result = gpumdr.scan(
        folder / "mouse_hs1940",
        pheno=folder / "coat_pheno.tsv",
        pheno_name="black",
        extract=folder / "pruned_snps.txt",
        method="boost",
        null_model="glm",
        permutations=0,
    )
    models, plink = by_pair(result.models, "snp1", "snp2"), plink_boost(folder / "black_boost_top500.txt")
    assert models.index[0] == {"rs6209403", "rs6376291"}
    assert models["statistic"].iloc[0] == pytest.approx(285.566, abs=0.001)
    assert models["statistic"][plink.index].to_numpy() == pytest.approx(plink.to_numpy(), abs=0.01)
    assert set(models.index[:490]) <= set(plink.index)


@pytest.mark.parametrize(("name", "accuracy"), [("mdr1", 0.668), ("mdr2", 0.700)])
def test_mdr_matches_the_r_package(public_data, name, accuracy):
    result = gpumdr.scan(public_data / f"r_mdr/{name}.txt.gz", method="mdr", folds=0, permutations=0)
    models = by_pair(result.models, "snp1", "snp2")
    assert models["statistic"][frozenset({"SNP.4", "SNP.9"})] == pytest.approx(accuracy, abs=5e-4)


def test_mdr_matches_brute_force_on_gametes(public_data):
    expected = pd.read_csv(public_data / "gametes/expected.tsv", sep="\t").dropna(subset="best_value")
    expected = expected[expected["metric"] == "balanced_accuracy"]
    assert len(expected) == 10
    for row in expected.itertuples():
        models = gpumdr.scan(
            public_data / "gametes" / row.file, method="mdr", folds=0, order=row.order, permutations=0
        ).models
        assert models["statistic"][:2].tolist() == pytest.approx([row.best_value, row.second_value], abs=1e-6)
        names = models.filter(regex=r"^snp\d$").apply(frozenset, axis=1)
        leaders = names[np.isclose(models["statistic"], row.best_value, atol=1e-6)]
        assert frozenset(row.best.split(",")) in set(leaders)


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("2way_h0.4_n1600", {"method": "mdr"}),
        ("2way_h0.4_n1600", {"method": "mdr", "three_way_split": True, "order": "1-2"}),
        ("continuous_sd0.2", {"method": "qmdr"}),
        ("continuous_sd0.2", {"method": "gmdr"}),
        ("3class", {"method": "ordmdr", "trait": "ordinal"}),
    ],
)
def test_validation_chooses_the_causal_pair(public_data, file, options):
    result = gpumdr.scan(public_data / f"gametes/{file}.txt.gz", permutations=0, **{"order": "1-3"} | options)
    final = result.summary["final_model"]
    model = result.models_of(final["order"]).iloc[final["rank"] - 1]
    assert (final["order"], model["snp1"], model["snp2"]) == (2, "M0P0", "M0P1")
    assert model["consistency"] == (1 if "three_way_split" in options else 10)
