"""Factors of more than three levels, and the bounds that tables of many levels are screened with."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import gpumdr
from gpumdr.errors import InputError
from gpumdr.tables import sample_bounds
from tests.cli.commands import run

SITES = ["bern", "cork", "gent", "lodz", "oslo"]


@pytest.fixture(scope="module")
def people():
    """S0 raises the risk in Lodz and lowers it in Oslo, which three levels could not tell apart."""
    rng, n = np.random.default_rng(0), 700
    frame = pd.DataFrame(rng.binomial(2, [0.6, 0.3, 0.4, 0.2, 0.5], (n, 5)).astype(float)).add_prefix("S")
    site = rng.choice(SITES, n)
    value = ((site == "lodz") * 1.0 - (site == "oslo")) * (frame["S0"] - 1.2) + rng.normal(0, 0.7, n)
    frame = frame.assign(site=site).mask(rng.random((n, 6)) < 0.05)
    return frame.assign(status=(value > 0) * 1, value=value)


def scan(people, trait="status", **options):
    frame = people.drop(columns=list({"status", "value"} - {trait}))
    return gpumdr.scan(frame, pheno_name=trait, threads=1, **{"env_name": "site", "permutations": 19} | options)


@pytest.mark.parametrize("missing_level", [False, True])
def test_every_level_has_its_cells(people, missing_level):
    result = scan(people, method="chi2", order="1-3", missing_level=missing_level)
    filled = people.astype(object).fillna("z") if missing_level else people
    for model in result.models.to_dict("records"):
        names = [model[f"snp{place + 1}"] for place in range(model["order"])]
        table = filled.groupby([filled[name].map(str, "ignore") for name in names])["status"].value_counts()
        expected = stats.chi2_contingency(table.unstack(fill_value=0), correction=False).statistic
        assert model["statistic"] == pytest.approx(expected)
        assert len(model["model"]) == 3 ** len(set(names) - {"site"}) * (5 if "site" in names else 1)
        if missing_level:
            assert len(model["model_with_missing"]) == np.prod([6 if name == "site" else 4 for name in names])


def test_the_command_line_finds_counts_and_draws_the_model(people, tmp_path):
    people.drop(columns="value").to_csv(tmp_path / "study.csv", index=False)
    options = ["--pheno-name", "status", "--env-name", "site", "--method", "mdr", "--permutations", 19]
    run("scan", tmp_path / "study.csv", *options, "--threads", 1, "--out", tmp_path / "out")
    result = gpumdr.load(tmp_path / "out")
    best, cells, known = result.models.iloc[0], result.cells_of(1, 2), people.dropna(subset=["S0", "site"])
    assert (best["snp1"], best["snp2"], best["verdict"]) == ("S0", "site", "significant")
    counts = known.groupby(["S0", "site"])["status"].agg(["sum", "size"])
    assert cells["genotype2"].tolist() == SITES * 3
    assert cells[["cases", "n"]].to_numpy().tolist() == counts.to_numpy().tolist()
    high = counts["sum"] / counts["size"] > known["status"].mean()
    assert best["model"] == "".join(np.where(high, "H", "L")) == "".join(cells["label"])
    members = high[pd.MultiIndex.from_frame(known[["S0", "site"]])].to_numpy(float)
    fit = sm.Logit(known["status"].to_numpy(), sm.add_constant(members)).fit(disp=False)
    assert best["effect"] == pytest.approx(np.exp(fit.params[1]), rel=1e-4)
    for figure in ("cells", "interaction"):
        texts = result.plot(figure).findobj(lambda artist: hasattr(artist, "get_text"))
        assert set(SITES) <= {text.get_text().strip() for text in texts}
    with pytest.raises(InputError, match="rank 1 has a factor of more than three levels"):
        gpumdr.replicate(result, people, pheno_name="status")


@pytest.mark.parametrize(
    "options", [{}, {"method": "mdr", "correction": "explicit"}, {"method": "mdr", "order": 5}], ids=str
)
def test_what_knows_three_levels_refuses_more(people, options):
    with pytest.raises(InputError, match="cannot take the 5 levels of the factor 'site'"):
        scan(people, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "mdr", "test": "consistency", "missing_level": True},
        {"method": "mdr", "measure": "tau-b", "three_way_split": True},
        {"method": "optmdr", "folds": 0, "missing_level": True},
        {"method": "gmdr", "trait": "value", "missing_level": True},
        {"method": "qmdr", "trait": "value"},
    ],
    ids=str,
)
def test_the_bounds_change_nothing(people, options, monkeypatch):
    # Few entries are then scored before the floors rise, so that the bounds decide.
    monkeypatch.setattr("gpumdr.engine.candidates.FIRST_ROUND", 2)
    people = people.assign(status=people["status"].to_numpy()[::-1], value=people["value"].to_numpy()[::-1])
    screened = scan(people, top=3, **options)
    monkeypatch.setattr(sample_bounds, "BOUNDS", ())
    plain = scan(people, top=3, **options)
    pd.testing.assert_frame_equal(screened.models, plain.models)
    assert screened.summary["permutation_maxima"] == plain.summary["permutation_maxima"]


def test_numbered_levels_are_declared_without_becoming_a_covariate(people):
    numbered = people.assign(site=people["site"].map({name: number for number, name in enumerate(SITES)}))
    ours, named = scan(numbered, method="mdr", covar_cat="site"), scan(people, method="mdr")
    pd.testing.assert_frame_equal(ours.models, named.models)
