"""Stored runs of the released `ants` and `cuckoo` keep to those algorithms. The files must never be written again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr

STORED = Path(__file__).parent / "format1"
STUDY = Path(__file__).parents[1] / "reference" / "inputs" / "bin_miss.txt"
OPTIONS = {"pheno_name": "Y", "order": 4, "evaluations": 150, "top": 4, "permutations": 9, "threads": 1}


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in STORED.glob("*.npz"):
        shutil.copy(file, tmp_path)


def scan(search, **more):
    return gpumdr.scan(STUDY, search=search, out=search, **OPTIONS, **more)


def assert_released_answer(search):
    maxima = np.loadtxt(STORED / f"{search}.maxima.txt")
    np.testing.assert_allclose(gpumdr.load(search).summary["permutation_maxima"], maxima)
    released, now = (pd.read_csv(folder / f"{search}.tsv", sep="\t").loc[:, :"n"] for folder in (STORED, Path()))
    pd.testing.assert_frame_equal(now[released.columns], released)


@pytest.mark.parametrize("search", ["ants", "cuckoo"])
def test_a_half_done_search_resumes_to_the_released_answer(search):
    scan(search)
    assert_released_answer(search)


def test_finished_shards_merge_but_not_with_new_ones():
    scan("ants", shard="1/2")  # records where the study is now
    gpumdr.merge("ants", out="ants")
    assert_released_answer("ants")
    Path("ants.shard-2-of-2.npz").unlink()
    scan("ants", shard="2/2", null_model="glm", shuffle="random")
    with pytest.raises(gpumdr.InputError, match="the search's algorithm"):
        gpumdr.merge("ants")
