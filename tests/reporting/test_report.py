import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import gpumdr
from gpumdr import InputError
from gpumdr.reporting.loci import group_hits
from gpumdr.results.files import save
from tests.results.scans import result_of
from tests.studies import make_study
from tests.study.files import write_bed, write_sheet

ODD_NAMES = ["<script>alert(1)</script>", r"$\frac$", "[bold]"]


def planted_study(kind="binary", n_snps=6, n_samples=900):
    """SNP 0 and its near copy, SNP 2, interact with SNP 1."""
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.45, (n_snps, n_samples)).astype(np.uint8)
    doses[2, 60:] = doses[0, 60:]
    parity = (doses[0] + doses[1]) % 2
    outcome = rng.random(n_samples) < 0.3 + 0.4 * parity if kind == "binary" else rng.exponential(1 + parity)
    study = make_study(doses, outcome, kind)
    study.snps["id"] = [*ODD_NAMES, *study.snps["id"][3:]]
    trait = replace(study.trait, name=ODD_NAMES[1] if kind == "continuous" else ODD_NAMES[0])
    if kind == "survival":
        trait = replace(trait, event=rng.random(n_samples) < 0.8)
    return replace(study, trait=trait, dropped={"samples": {"no <trait>": 7}, "snps": {}})


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.figure_texts, self.links = [], [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        (self.figure_texts if self.tags[-1:] == ["text"] else self.texts).append(data.strip())


def page_of(result, tmp_path, **options):
    return Page(gpumdr.report(result, tmp_path / "page", **{"models": 1} | options))


def test_the_page_answers_first_and_keeps_names_as_text(tmp_path):
    page = page_of(result_of(planted_study(), 25), tmp_path, figures="svg,pdf,png")
    for phrase in (
        "2 significant pairs",
        "Null hypothesis: no interaction on the logit scale",
        "come to 1 distinct finding",
        "7 no <trait>",
        "95% CI",
        "Van Lishout",
        " × ".join(ODD_NAMES[:2]),
    ):
        assert phrase in page.text
    assert page.tags.count("script") == 1 and page.tags.count("svg") == 6
    assert set(ODD_NAMES) <= set(page.figure_texts)
    assert all(link.startswith(("#", "data:")) for link in page.links)

    folder = tmp_path / "page.figures"
    stems = ("permutations", "map", "network", "manhattan", "interaction-rank1", "cells-rank1")
    assert {file.name for file in folder.iterdir()} == {f"{s}.{e}" for s in stems for e in ("svg", "pdf", "png")}
    assert set(ODD_NAMES[:2]) <= set(ElementTree.parse(folder / "cells-rank1.svg").getroot().itertext())
    assert (folder / "map.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(folder / "map.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_findings_come_before_stronger_artefacts(tmp_path):
    result = result_of(planted_study(), 25)
    models = result.models.copy()
    models.loc[0, ["verdict", "locus1", "locus2"]] = "unconfirmed", np.nan, np.nan
    page = gpumdr.report(replace(result, models=models), tmp_path / "page", models=2).read_text(encoding="utf-8")
    assert page.index('id="model-2-2"') < page.index("<h2>Overview") < page.index('id="model-2-1"')
    table = page[page.index('<table class="models">') :]
    assert table.index("verdict significant") < table.index("verdict unconfirmed")


def test_files_are_named_without_their_folders(bed, tmp_path):
    folder = tmp_path / "private lists"
    folder.mkdir()
    (folder / "wanted.txt").write_text("rs0\nrs1\nrs2\nunknown\n")
    result = gpumdr.scan(bed, extract=folder / "wanted.txt", out=folder / "scan", permutations=19, threads=1)
    assert any(str(folder) in note for note in result.summary["notes"])
    page = gpumdr.report(folder / "scan", models=0).read_text(encoding="utf-8")
    assert "wanted.txt lists" in page and "study.fam" in page
    assert tmp_path.name not in page and "private" not in page


def test_a_result_of_the_first_release_gets_its_report(tmp_path):
    released = Path(__file__).parents[1] / "results" / "format1" / "result"
    page = Page(gpumdr.report(released, tmp_path / "page", models=1))
    assert "Against chance" in page.text and "QQ plot" not in page.text
    with pytest.raises(InputError, match="this version"):
        gpumdr.load(released).plot("manhattan")


def test_a_replication_gets_a_forest_plot(tmp_path):
    first, second = planted_study(), planted_study(n_samples=700)
    replication = gpumdr.replicate(result_of(first, 25), second, top=4, out=tmp_path / "again")
    page = Page(gpumdr.report(tmp_path / "again"))
    assert "2 of 4 models replicate" in page.text
    best = replication.models.iloc[0]
    assert f"{best['effect']:.1f} ({best['effect_low']:.1f} to {best['effect_high']:.1f})" in page.figure_texts
    assert f"{best['snp1']} × {best['snp2']}" in page.figure_texts


@pytest.mark.parametrize(
    ("kind", "options", "phrases"),
    [
        ("binary", {"threshold": 1e6}, ["No pair is significant", "Top models"]),
        ("binary", {}, ["ranked, but not tested"]),
        ("binary", {"threshold": 25, "chosen": []}, ["No pair is significant"]),
        ("binary", {"threshold": 0.6, "method": "mdr"}, ["rewards main effects", "final model", "10 folds"]),
        ("binary", {"threshold": 25, "order": "2-3"}, ["are unconfirmed", "Top models: triples"]),
        ("continuous", {"threshold": 25}, ["Difference in means", "HC3"]),
        ("survival", {"threshold": 25}, ["Hazard ratio", "martingale residuals"]),
    ],
)
def test_each_kind_of_result_has_its_words(tmp_path, kind, options, phrases):
    text = page_of(result_of(planted_study(kind), **options), tmp_path).text
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert " nan" not in text and "None" not in text


def test_linked_snps_count_once():
    study = planted_study()
    study.snps["chr"], study.snps["pos"] = list("121345"), [2_000_000, 9_000_000, 5_000_000, 1, 1, 1]
    (group,) = group_hits(result_of(study, 25), 2)
    assert group.n_models == 2
    assert [(locus.place, locus.n_snps) for locus in group.loci] == [
        ("chr1: 2.0–5.0 Mb", 2),
        ("chr2: 9.0 Mb", 1),
    ]


def test_the_cell_chart_puts_each_count_in_its_own_box():
    result = result_of(planted_study(), 25)
    figure = result.plot("cells", rank=2)
    shown = {}
    for text in figure.axes[0].texts:
        x, y = text.get_position()
        if text.get_text().isdigit():
            shown.setdefault((int(-y), int(x)), []).append(int(text.get_text()))
    cells = result.cells_of(2, 2)
    assert shown == {(c.dose1, c.dose2): [c.cases, c.controls] for c in cells.itertuples()}
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_cell_chart_names_a_factor_s_own_levels():
    rng = np.random.default_rng(0)
    study = make_study(rng.integers(0, [[3], [2]], (2, 300)).astype(np.uint8), rng.integers(0, 2, 300))
    study.snps.at[1, "labels"] = ("never", "smoker", "")
    texts = {text.get_text() for text in result_of(study).plot("cells").axes[0].texts}
    assert {"never", "smoker", "G/A"} <= texts and "empty" not in texts


def test_bad_requests_are_refused(tmp_path):
    result = result_of(planted_study(), 25)
    for request, message in [
        (lambda: result.plot("volcano"), "permutations, qq, map, network, manhattan, interaction, cells"),
        (lambda: result.plot("cells", rank=16), "15 models"),
        (lambda: result.plot("map", rank=2), "Drop the rank"),
        (lambda: result.plot("map", order=3), "no order 3"),
        (lambda: gpumdr.report(result), "out="),
        (lambda: gpumdr.report(result, tmp_path / "r", figures="jpg"), "svg, pdf, png"),
        (lambda: gpumdr.report(result, tmp_path / "r", models=-1), "from 0 to 100"),
    ]:
        with pytest.raises(InputError, match=message):
            request()


def test_the_command_replaces_only_its_own_page(tmp_path):
    save(result_of(planted_study(), 25, order=1), tmp_path / "r")
    page = tmp_path / "r.html"
    page.write_text("notes")
    command = [sys.executable, "-m", "gpumdr", "report", tmp_path / "r", "--models", "0"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, page.read_text()) == (2, "notes")
    assert "--force" in refused.stderr
    subprocess.run([*command, "--force"], check=True)
    first = page.read_bytes()
    assert gpumdr.report(tmp_path / "r.tsv", models=0).read_bytes() == first


def test_several_traits_get_a_summary_that_links_to_their_pages(tmp_path):
    study = planted_study("continuous")
    noise = np.random.default_rng(1).normal(size=900)
    bed = write_bed(tmp_path / "study", study.genotypes.doses(slice(None)), [0] * 900, chromosome=list("123456"))
    traits = write_sheet(tmp_path / "traits", noise=noise, **{"size#1 <cm>": np.log(study.trait.outcome)})
    gpumdr.scan(bed, pheno=traits, pheno_name="all", permutations=99, threads=1, out=tmp_path / "r")
    page = Page(gpumdr.report(tmp_path / "r", models=0))
    assert "1 of 2 traits has a significant model" in page.text
    assert {"noise", "size#1 <cm>", "Mean size#1 <cm>"} <= {
        text.removesuffix(" (95% CI)") for text in page.figure_texts
    }
    linked = [Page(tmp_path / link).text for link in dict.fromkeys(page.links) if link.endswith(".html")]
    assert ["No pair is significant" in text for text in linked] == [False, True]
