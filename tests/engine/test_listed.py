"""`--pairs`: a scan of listed combinations."""

from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import gpumdr
from tests.engine.test_brute_force import awkward_study


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs_of(result):
    return sorted(map(tuple, result.models[["snp1", "snp2"]].to_numpy()))


@pytest.mark.parametrize(
    ("scenario", "options"), [("missing", {"method": "mdr"}), ("ties", {"order": 3}), ("plain", {})]
)
def test_listing_every_combination_gives_the_exhaustive_scan(scenario, options):
    study = awkward_study(scenario, n_snps=7)
    lines = combinations(study.snps["id"][::-1], options.get("order", 2))
    Path("all.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    listed, whole = (gpumdr.scan(study, permutations=39, top=8, pairs=pairs, **options) for pairs in ("all.txt", None))
    pd.testing.assert_frame_equal(listed.models, whole.models)
    assert listed.summary["permutation_maxima"] == whole.summary["permutation_maxima"]


def test_a_result_s_table_serves_through_shards():
    gpumdr.simulate(out="study", snps=60, samples=300)
    first = gpumdr.scan("study", out="first", top=1100, permutations=0)
    whole = gpumdr.scan("study", pairs="first.tsv", permutations=5)
    assert pairs_of(whole) == pairs_of(first) and whole.summary["combinations"] == 1100
    for shard in ("1/2", "2/2"):
        gpumdr.scan("study", pairs="first.tsv", permutations=5, out="part", shard=shard)
    pd.testing.assert_frame_equal(gpumdr.merge("part").models, whole.models)
    assert gpumdr.scan("study", pairs="first.tsv", dry_run=True).combinations == {2: 1100}


def test_the_file_sets_the_orders_unless_the_user_does():
    study = awkward_study("plain", n_snps=5)
    gpumdr.scan(study, order="2-3", out="first", permutations=0)
    assert gpumdr.scan(study, pairs="first.tsv", permutations=0).orders == [2, 3]
    assert gpumdr.scan(study, pairs="first.tsv", permutations=0, order=2).orders == [2]


@pytest.mark.parametrize(
    "text",
    [
        "S1 S0\nS2 S5\nS0 S1\nS2 gone\n",
        "SNP1,SNP2\nS0,S1\nS2,S5\ngone,S2\n",
        "CHR1 SNP1 CHR2 SNP2 P\n1 S0 1 S1 0.1\n2 S2 3 S5 0.2\n2 S2 3 gone 0.2\n",
        "S0\tS1\tfrom a paper\nS2\tS5\tours\nS2\tgone\tours\n",
    ],
)
def test_forms_of_the_list(text):
    Path("list.txt").write_text(text)
    result = gpumdr.scan(awkward_study("plain"), pairs="list.txt", permutations=0)
    assert pairs_of(result) == [("S0", "S1"), ("S2", "S5")]
    assert any("1 line of list.txt" in note for note in result.summary["notes"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("S0 S0\n", {}, "one SNP twice"),
        ("a b\n", {}, "No line"),
        ("S0\nS1\n", {}, "two to 5"),
        ("S0 S1\n", {"order": 3}, "no combination of 3"),
        ("S0 S1\n", {"search": "ants"}, "Drop one"),
    ],
)
def test_bad_lists_are_refused(text, options, message):
    Path("list.txt").write_text(text)
    with pytest.raises(gpumdr.InputError, match=message):
        gpumdr.scan(awkward_study("plain"), pairs="list.txt", **options)
