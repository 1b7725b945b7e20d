"""The manual's examples run, its commands parse, and its links lead somewhere."""

import dataclasses
import re
import shlex
import textwrap
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import gpumdr
from gpumdr.cli.app import app
from gpumdr.options.parsing import public_name
from gpumdr.options.scan import ScanOptions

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
    for arguments in commands(DOCS / "tutorial.md"):
        run(arguments)
    assert gpumdr.load("result").models["verdict"][0] == "significant"
    assert "\treplicated\t" in Path("replication.tsv").read_text()
    assert Path("result.html").exists()
    for arguments in commands(DOCS / "clusters.md"):
        if "--scheduler" not in arguments:
            run(arguments)
    for page in PAGES:
        names = {}
        for code in blocks(page, "python"):
            exec(compile(code, page.name, "exec"), names)


def test_the_example_method_works(monkeypatch):
    names = {}
    exec(blocks(DOCS / "architecture.md", "python")[0], names)
    monkeypatch.setattr("gpumdr.methods.chi2.METHOD", names["METHOD"])
    study = gpumdr.simulate(snps=20, model="xor", positions=[3, 7])
    best = gpumdr.scan(study, method="chi2", permutations=19).models.iloc[0]
    assert (best["snp1"], best["snp2"]) == ("snp3", "snp7")
    assert 0 < best["statistic"] < 1


@each_page
def test_commands_parse(page):
    for name, *arguments in commands(page):
        given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
        if name == "scan":
            config = given.pop("config")
            ScanOptions.parse(config and ROOT / config, **{k: v for k, v in given.items() if k != "input"})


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
