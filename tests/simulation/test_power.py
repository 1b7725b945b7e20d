import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr import InputError
from gpumdr.api.results import Result
from gpumdr.options.power import PowerOptions
from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation.design import choose_models
from gpumdr.simulation.measures import ROC_RATES, degree_of_robustness, measure

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("power*.toml"))


def measured(pairs, planted, n_hits=0, interaction=True):
    """Pairs are two letters each, best first, out of 104 SNPs."""
    models = pd.DataFrame(map(list, pairs.split()), columns=["snp1", "snp2"])
    models["rank"] = models.index + 1
    models["verdict"] = np.where(models.index < n_hits, "significant", "unconfirmed")
    orders = {"2": {"verdicts": {}, "tests_interaction": interaction}}
    result = Result(models, pd.DataFrame(), {"orders": orders, "combinations": 1339, "snps": 104})
    return measure(result, pd.DataFrame(map(list, planted.split()), columns=["snp1", "snp2"]), 104)


@pytest.mark.parametrize(
    ("pairs", "planted", "powers"),
    [
        ("AB xy", "AB", (1, 1, 1)),
        ("Ax AB Ay", "AB", (0, 0.5, 1)),
        ("xy Az AB", "AB", (0, 0, 0.5)),
        ("xy zw AB", "AB", (0, 0, 0)),
        ("AC BD xy", "AB CD", (1, 1, 1)),
        ("AB Ax Cy Dz", "AB CD", (0, 0.625, 1)),
    ],
)
def test_the_three_powers_of_worked_examples(pairs, planted, powers):
    measures, _ = measured(pairs, planted)
    assert (measures["power_1"], measures["power_2"], measures["power_3"]) == powers
    assert measures["coverage"] == 0.25


def test_sensitivity_counts_true_snps_until_the_false_ones_reach_the_rate():
    measures, curve = measured("AB Ax AC Ay Az", "AB CD")
    assert measures["power_listed"] == 0.5
    assert measures["sensitivity"] == pytest.approx(0.75)
    # D ties with the 97 false SNPs that no model holds.
    expected = np.select([ROC_RATES < 0.01, ROC_RATES < 0.03], [0.5, 0.75], 0.75 + (ROC_RATES - 0.03) / 3.88)
    np.testing.assert_allclose(curve, expected)


@pytest.mark.parametrize(
    ("n_hits", "interaction", "found", "error"),
    [(0, True, 0, 0), (1, True, 0.5, 0), (2, True, 0.5, 1), (2, False, 0.5, 0), (4, False, 1, 1)],
)
def test_a_hit_is_false_by_the_methods_own_null_hypothesis(n_hits, interaction, found, error):
    measures, _ = measured("AB Ax CD xy", "AB CD", n_hits, interaction)
    assert (measures["power_significant"], measures["family_wise_error"]) == (found, error)
    assert measures["false_discovery_rate"] == (0.5 if n_hits > 1 else 0)


def test_a_method_can_keep_to_some_scenarios():
    result = gpumdr.power(
        replicates=1,
        simulate={"snps": 10, "samples": 200},
        scenarios={"a": {}, "b": {"model": "xor"}},
        scan={"permutations": 0},
        methods={"some": {"only": ["b"]}, "all": {}},
    )
    assert (result.table["scenario"] + " " + result.table["method"]).tolist() == ["a all", "b some", "b all"]
    assert [label.get_text() for label in result.plot("time").axes[0].get_yticklabels()] == ["a", "b"]


@pytest.mark.parametrize(
    ("clean", "noisy", "level", "published"),
    [(1, 1, 0.05, 1), (1, 0.99, 0.05, 0.8415), (1, 0.98, 0.2, 0.9203), (0, 0, 0.05, 0), (0, 0.1, 0.2, 2)],
)
def test_robustness_gives_the_values_of_the_papers_table(clean, noisy, level, published):
    assert degree_of_robustness(clean, noisy, level) == pytest.approx(published, abs=5e-5)


def test_strong_models_are_found_and_absent_ones_are_not():
    design = {
        "replicates": 4,
        "simulate": {"snps": 30, "samples": 500, "model": "xor"},
        "scenarios": {"pair": {}, "triple": {"order": 3}, "faint": {"heritability": 1e-6}},
        "noise": {"phenocopy": 0.99},
        "scan": {"permutations": 19, "top": 5, "method": "chi2"},
    }
    table = gpumdr.power(**design).table
    clean, noisy = table[table["noise"] == "none"], table[table["noise"] == "phenocopy"]
    assert clean["power_1"].tolist() == clean["power_significant"].tolist() == [1, 1, 0]
    assert clean["tried"].tolist() == [435, 4060, 435]
    assert noisy["power_1"].tolist() == [0, 0, 0]
    np.testing.assert_allclose(noisy["robustness_1"], degree_of_robustness(1, 0, 0.99))
    untimed = [name for name in table if "seconds" not in name]
    pd.testing.assert_frame_equal(gpumdr.power(**design).table[untimed], table[untimed])


@pytest.mark.parametrize("search", ["cuckoo", "ants", "relief"])
def test_each_search_beats_random_sampling_under_the_default_method(search):
    row = gpumdr.power(
        replicates=4,
        simulate={"snps": 200, "samples": 1500, "model": "marchini_threshold", "order": 3},
        scan={"search": search, "evaluations": 3000, "permutations": 0, "top": 5},
    ).table.iloc[0]
    assert row["coverage"] < 0.003
    assert row["power_1"] >= 0.75


def test_the_command_writes_tables_and_plots_in_which_names_stay_text(tmp_path):
    name = r"=$\frac$[bold]<b>"
    (tmp_path / "design.toml").write_text(
        f"[scenarios.'{name}']\nmodel = 'xor'\nsnps = 10\n[vary]\nsamples = [300, 600]\n"
        f"[methods.'_{name}']\npermutations = 0\n"
    )
    arguments = ["power", "--config", "design.toml", "--replicates", "2", "--out", "p"]
    done = subprocess.run(
        [sys.executable, "-m", "gpumdr", *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert name in done.stdout
    table = pd.read_csv(tmp_path / "p.power.tsv", sep="\t")
    assert table["scenario"].tolist() == [f"'{name} samples=300", f"'{name} samples=600"]
    assert table["samples"].tolist() == [300, 600]
    assert len(pd.read_csv(tmp_path / "p.roc.tsv", sep="\t")) == 2 * len(ROC_RATES)
    for figure in ("power", "roc", "time", "comparison"):
        texts = set(ElementTree.parse(tmp_path / f"p.{figure}.svg").getroot().itertext())
        assert {f"_{name}", f"{name} samples=300"} <= texts


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"methods": {"mine": {"serch": "ants"}}}, "Method mine: Unknown option 'serch'"),
        ({"scenarios": {"a": {}, "b": {"model": "xorr"}}}, "neither a file nor a known model"),
        ({"scenarios": {"a": {}}, "methods": {"m": {}, "n": {"only": "b"}}}, "not under"),
        ({"scenarios": {"a": {}, "b": {}}, "methods": {"m": {"only": "b"}}}, "No method takes"),
        ({"simulate": {"seed": 2}}, "decides itself"),
        ({"scan": {"maf": 0.1}}, "for reading files"),
        ({"vary": {"samples": 400}}, "a table of lists"),
        ({"vary": {"snps": [4]}, "scenarios": {"a": {"snps": 5}}}, "both set snps"),
        ({"noise": {"ld": 0.5}}, "takes only missing"),
        ({"noise": {"error": 0.1}, "simulate": {"error": 0.2}}, "already sets"),
    ],
)
def test_a_bad_design_is_refused_before_any_scan(design, message, monkeypatch):
    monkeypatch.setattr("gpumdr.simulation.power.scan", None)
    with pytest.raises(InputError, match=message):
        gpumdr.power(**design)


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.name)
def test_the_models_of_the_shipped_designs_can_be_built(config):
    for scenario in PowerOptions.parse(config).all_scenarios():
        options = SimulateOptions.parse(**scenario.settings)
        assert len(choose_models(options)) == len(options.model)
