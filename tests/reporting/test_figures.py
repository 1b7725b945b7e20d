import re
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import gpumdr
from gpumdr.pipeline.plot_data import single_snp_points
from gpumdr.reporting.figures.interaction import estimates
from gpumdr.reporting.figures.quantiles import null_curves
from tests.reporting.test_report import Page, planted_study
from tests.results.scans import result_of
from tests.studies import make_study, random_doses


def texts_of(figure):
    return [text.get_text().strip() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]


@pytest.mark.parametrize("kind", ["binary", "continuous", "survival"])
def test_the_interaction_plot_draws_each_cell_with_a_textbook_interval(kind):
    study = planted_study(kind)
    result = result_of(study, 25, chosen=[(0, 1)])
    (first, second), trait, expected = study.genotypes.doses([0, 1]), study.trait, {}
    for cell in np.ndindex(3, 3):
        inside = (first == cell[0]) & (second == cell[1])
        values = trait.outcome[inside]
        if kind == "binary":
            expected[cell] = values.mean(), *proportion_confint(values.sum(), len(values), method="wilson")
        elif kind == "continuous":
            expected[cell] = values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()
        else:
            events = trait.event[inside].sum()
            limits = stats.chi2.ppf([0.025, 0.975], [2 * events, 2 * events + 2]) / 2
            expected[cell] = np.array([events, *limits]) / values.sum()
    axes = result.plot("interaction").axes[0]
    for dose, (line, bars) in enumerate(zip(axes.lines, axes.collections, strict=True)):
        drawn = np.column_stack([line.get_ydata(), np.array(bars.get_segments())[:, :, 1]])
        np.testing.assert_allclose(drawn, [expected[across, dose] for across in range(3)], rtol=1e-9)
    assert axes.get_ylabel().endswith("(95% CI)")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["G/G", "G/A", "A/A"]


def test_empty_and_single_cells_get_no_interval():
    cells = pd.DataFrame({"n": [0, 1, 2], "mean": [np.nan, 1.0, 2.0], "sd": [np.nan, np.nan, 1.0]})
    assert np.isfinite(estimates(cells, "y").low).tolist() == [False, False, True]


def test_the_cell_chart_says_what_its_letters_compare_with():
    study = planted_study()
    assert "H: above what the main effects predict" in texts_of(result_of(study).plot("cells"))
    assert "H: above the average" in texts_of(result_of(study, method="mdr").plot("cells"))


def test_the_qq_plot_follows_its_line_without_an_effect_and_leaves_it_with_structure():
    rng = np.random.default_rng(0)
    doses = random_doses(rng, 150, 600)
    population = np.arange(600) < 120
    doses[:, population] = random_doses(rng, 150, 120)

    def ratios(trait):
        options = {"permutations": 39, "top": 400, "threads": 1, "null_model": "glm", "shuffle": "random"}
        result = gpumdr.scan(make_study(doses, trait, "continuous"), **options)
        ranks = np.array([10, 40, 100, 400])
        expected = null_curves(result, (ranks - 0.5) / 11175)["expected"].to_numpy()
        drawn = np.concatenate([marks.get_offsets() for marks in result.plot("qq").axes[0].collections[2:]])
        assert sorted(drawn[:, 1]) == sorted(result.models["statistic"])
        return result.models["statistic"].to_numpy()[ranks - 1] / expected

    noise = rng.normal(size=600)
    assert np.all(np.abs(ratios(noise) - 1) < 0.15)
    assert np.all(ratios(noise + 3 * population) > 1.5)


def test_a_genome_s_single_snps_are_thinned_without_losing_a_peak():
    rng = np.random.default_rng(0)
    snps = pd.DataFrame(
        {"chr": np.repeat(np.arange(1, 21), 10_000).astype(str), "pos": np.arange(200_000) % 10_000 + 1}
    )
    snps["id"], chi_squares = "rs" + snps.index.astype(str), rng.chisquare(1, 200_000)
    chi_squares[123_456] = 40
    points = single_snp_points(snps, chi_squares)
    assert sum(len(each["x"]) for each in points) < 4500
    for each, (_, its) in zip(points, snps.groupby("chr", sort=False), strict=True):
        truth = -stats.chi2.logsf(chi_squares[its.index], 1) / np.log(10)
        np.testing.assert_allclose(each["minus_log10_p"], truth[np.array(each["x"]) - 1], atol=0.0051)
        assert each["best"] == its["id"].iloc[truth.argmax()]


@pytest.mark.parametrize("n_chromosomes", [24, 70])
def test_the_map_and_the_manhattan_plot_label_every_chromosome_apart(n_chromosomes):
    rng = np.random.default_rng(0)
    study = make_study(random_doses(rng, 2 * n_chromosomes, 200), rng.integers(0, 2, 200))
    study.snps["chr"] = np.repeat(np.arange(1, n_chromosomes + 1), 2).astype(str)
    study.snps["pos"] = np.column_stack([np.ones(n_chromosomes, int), np.geomspace(2e8, 1e6, n_chromosomes)]).ravel()
    study.snps["pos"] = study.snps["pos"].astype(int)
    result = result_of(study, 25, chosen=[(row, row + 3) for row in range(2 * n_chromosomes - 3)])
    names = [str(number + 1) for number in range(n_chromosomes)]
    for name in ("map", "manhattan"):
        figure = result.plot(name)
        figure.draw_without_rendering()
        labels = figure.axes[0].get_xticklabels()
        assert [label.get_text() for label in labels] == (names if n_chromosomes < 50 else [*names[:49], "other"])
        edges = np.array([label.get_window_extent().intervalx for label in labels])
        assert np.all(edges[1:, 0] > edges[:-1, 1] - 1)
        marks = np.concatenate([marks.get_offsets() for marks in figure.axes[0].collections])
        assert marks.min() >= 0 and marks.max() <= figure.axes[0].get_xlim()[1]
    assert "Statistic" in texts_of(result.plot("map"))


def test_the_network_holds_confirmed_findings_alone_and_names_their_genes():
    result = result_of(planted_study(), 25, chosen=[(0, 1), (3, 4)])
    models = result.models.assign(gene1="APOE", gene2=None)
    names = texts_of(replace(result, models=models).plot("network"))
    assert "APOE" in names and models["snp2"][0] in names and "S3" not in names
    linked = replace(result, models=models.assign(verdict=["linked", "not_significant"]))
    assert "APOE" not in texts_of(linked.plot("network"))


def test_any_script_and_control_characters_stay_text(tmp_path):
    study = planted_study()
    study.snps.loc[:1, "id"] = ["基因\x07\x1b[31m", "जीन\u202e𐀀"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = result_of(study, 25, chosen=[(0, 1)])
        page = gpumdr.report(result, tmp_path / "page", models=1)
        result.plot("network").savefig(tmp_path / "network.pdf")
    shown = [r"基因\x07\x1b[31m", r"जीन\u202e𐀀"]
    assert " × ".join(shown) in Page(page).text
    assert not {"\x07", "\x1b", "\u202e"} & set(page.read_text(encoding="utf-8"))
    figures = re.findall("<svg.*?</svg>", page.read_text(encoding="utf-8"), re.DOTALL)
    assert sum(set(shown) <= set(ElementTree.fromstring(svg).itertext()) for svg in figures) == 4
