"""The manual's examples run, its commands parse, and its links lead somewhere."""

import dataclasses
import re
import shlex
import subprocess
import sys
import textwrap
import types
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import gpumdr
from gpumdr.cli.app import app
from gpumdr.options.parsing import public_name
from gpumdr.options.scan import ScanOptions
from tests.studies import make_study, random_doses

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [textwrap.dedent(text) for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gpumdr ")]


def run(arguments):
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0, (arguments, done.exception)


def test_the_tutorial_and_every_python_example_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(DOCS / "tutorial.md", "sh")).splitlines():
        if line.startswith("printf "):
            subprocess.run(line, shell=True, check=True)
    for arguments in commands(DOCS / "tutorial.md"):
        run(arguments)
    assert gpumdr.load("result").models["verdict"][0] == "significant"
    assert "\treplicated\t" in Path("replication.tsv").read_text()
    assert gpumdr.load("both.trait2").gene_pairs.loc[0, ["gene1", "gene2"]].tolist() == ["ALPHA", "BETA"]
    assert re.search(r"\n1\tsnp100\tsnp300\t.*\tsignificant\t", Path("combined.tsv").read_text())
    assert all(Path(f"{name}.html").exists() for name in ("result", "both", "combined"))
    for arguments in commands(DOCS / "clusters.md"):
        if "--scheduler" not in arguments:
            run(arguments)
    for page in PAGES:
        names = {}
        for code in blocks(page, "python"):
            exec(compile(code, page.name, "exec"), names)


@pytest.fixture
def extended(monkeypatch, tmp_path):
    """With the modules of the architecture page in place, each registered by the line that the page gives."""
    page = DOCS / "architecture.md"
    for code in blocks(page, "python"):
        module = types.ModuleType(re.match(r"# (\S+)\.py", code)[1].replace("/", "."))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code, vars(module))
    for name, target, registry, file in re.findall(r'`"(\S+)": "(\S+)"` to `(\w+)` in `(\S+)\.py`', page.read_text()):
        monkeypatch.setitem(getattr(import_module(f"gpumdr.{file.replace('/', '.')}"), registry), name, target)
    monkeypatch.chdir(tmp_path)
    gpumdr.simulate(out="study", snps=20, model="xor", positions=[3, 7])


def test_the_example_statistic(extended):
    ours, chi2 = (gpumdr.scan("study", method=name, permutations=19).models for name in ("explained", "chi2"))
    np.testing.assert_allclose(ours["statistic"], chi2["statistic"] / 2000)


def test_the_example_null_model(extended):
    rng = np.random.default_rng(0)
    family, noise = np.arange(300) // 30, rng.normal(size=300)
    study = make_study(random_doses(rng, 6, 300), 50 * family + noise, "continuous")
    study.samples["fid"] = family.astype(str)
    ours = gpumdr.scan(study, null_model="family-means", permutations=0)
    study.trait.outcome[:] = noise - noise.reshape(10, 30).mean(axis=1)[family]
    np.testing.assert_allclose(
        ours.models["statistic"], gpumdr.scan(study, null_model="glm", permutations=0).models["statistic"], 1e-8
    )


def test_the_example_collector_works_through_shards(extended):
    for shard in ("1/2", "2/2"):
        gpumdr.scan("study", correction="single-step", permutations=39, shard=shard, out="part")
    ours, maxt = gpumdr.merge("part"), gpumdr.scan("study", permutations=39)
    assert ours.summary["permutation_maxima"] == maxt.summary["permutation_maxima"]
    assert ours.models["p_adjusted"][0] == 0.025
    assert (ours.models["p_adjusted"] >= maxt.models["p_adjusted"]).all()


@each_page
def test_commands_parse(page):
    for name, *arguments in commands(page):
        given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
        if name == "scan":
            config = given.pop("config")
            ScanOptions.parse(config and ROOT / config, **{k: v for k, v in given.items() if k != "inputs"})


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_option_is_documented():
    documented = set(re.findall(r"`--([\w-]+)", (DOCS / "options.md").read_text()))
    assert documented - {"config"} == set(map(public_name, dataclasses.fields(ScanOptions)))
