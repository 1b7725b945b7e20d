"""What an editor, a notebook and a reader of error messages see of the library."""

import inspect
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.api import write_keywords
from tests.cli.commands import run

VERBS = [name for name in gpumdr.__all__ if name.islower()]
PROGRAM = """
from pathlib import Path
from typing import assert_type
import gpumdr

assert_type(gpumdr.scan("study", maf=0.05, covar_name=["age"]), gpumdr.Result)
assert_type(gpumdr.scan("study", dry_run=True), gpumdr.Estimate)
assert_type(gpumdr.scan("study", shard="1/2", out="part"), Path)
assert_type(gpumdr.simulate(snps=5), gpumdr.SimulatedStudy)
gpumdr.scan("study", maf="often")  # type: ignore[call-overload]
gpumdr.scna("study")  # type: ignore[attr-defined]
"""


def test_the_keywords_are_those_of_the_options():
    assert write_keywords.FILE.read_text() == write_keywords.source(), "Run `make keywords`."


@pytest.mark.parametrize("name", VERBS)
def test_every_verb_is_typed_and_in_the_reference(name):
    verb = getattr(gpumdr, name)
    parameters = inspect.signature(verb).parameters.values()
    assert all(each.annotation is not each.empty and each.kind is not each.VAR_KEYWORD for each in parameters)
    assert inspect.signature(verb).return_annotation not in (inspect.Signature.empty, "Any", typing.Any)
    assert f"gpumdr.{name}(" in (Path(__file__).parents[1] / "docs" / "api.md").read_text()


def test_a_type_checker_knows_what_a_call_returns_and_spots_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "program.py"],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[1],
    )
    assert done.returncode == 0, done.stdout


def test_an_error_names_options_as_its_reader_spells_them(tmp_path):
    with pytest.raises(gpumdr.InputError, match=r'^method="chi2" does not use `min_cell`\. Drop it'):
        gpumdr.scan("study", method="chi2", min_cell=3)
    printed = run("scan", "study", "--method=chi2", "--min-cell=3", "--out", tmp_path / "result", status=2).stderr
    assert "--method chi2 does not use --min-cell. Drop it" in printed


def test_a_shell_command_in_an_error_keeps_its_spelling():
    with pytest.raises(gpumdr.InputError, match=r"`dask worker --nthreads`\. Drop `threads`"):
        gpumdr.scan("study", scheduler="head", threads=2)


def test_a_notebook_shows_the_best_models_as_text():
    rng = np.random.default_rng(0)
    genotypes = pd.DataFrame(rng.binomial(2, 0.4, (200, 6)), columns=["<b>", *"cdefg"])
    page = gpumdr.scan(genotypes, pheno=rng.normal(size=200), permutations=9, order="1-2")._repr_html_()
    assert page.count("<table") == 2 and page.count("<tr>") == 6 + 10
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_help_shows_switches_without_a_value():
    lines = [line.split() for line in run("scan", "--help").stdout.splitlines()]
    assert [line[2] for line in lines if line[1:2] in (["--help"], ["--force"])] == ["Show", "Replace"]
