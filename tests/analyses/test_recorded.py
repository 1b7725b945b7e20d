"""BEAM's B, TEAM's rates and SNPRuler's rules, against those programs' own output."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

import gpumdr
from gpumdr.simulation.measures import snp_sets

RECORDED = Path(__file__).parent / "recorded"


def scan(**options):
    return gpumdr.scan(RECORDED / "cc.txt", pheno_name="Class", null_model="glm", threads=1, **options)


def test_b_matches_beam():
    models = scan(method="beam", order="1-2", permutations=0).models
    recorded = pd.read_csv(RECORDED / "beam.tsv", sep="\t")
    theirs = dict(zip(recorded["snps"].str.split(",").map(frozenset), recorded["log_bayes_factor"], strict=True))
    assert len(models) == len(theirs) == 820
    np.testing.assert_allclose(models["statistic"], [theirs[snps] for snps in snp_sets(models)], atol=1e-7)


def test_q_values_match_team():
    models = scan(method="chi2", correction="fdr", permutation_file=RECORDED / "team_permutations.npy").models
    team = pd.read_csv(RECORDED / "team.tsv", sep="\t").sort_values("chi2", ascending=False)
    # TEAM lists a value once, however many pairs share it to four decimals.
    least = np.where(team["chi2"] < 100, team["chi2"] - 5.1e-5, team["chi2"] - 5.1e-4)
    ranks = (models["statistic"].to_numpy() >= least[:, None]).sum(axis=1)
    np.testing.assert_allclose(models["statistic"][ranks - 1], team["chi2"], atol=1e-4, rtol=1e-5)
    with_added_one = (team["fdr"].to_numpy() * 100 * ranks + 1) / (101 * ranks)
    expected = np.minimum(1, np.minimum.accumulate(with_added_one[::-1])[::-1])
    np.testing.assert_allclose(models["q_value"][ranks - 1], expected, atol=3e-4)
    assert (models["q_value"] <= 0.05).sum() == 120
    assert ((models["verdict"] != "not_significant") == (models["q_value"] <= 0.05)).all()


def test_rules_match_snpruler():
    result = scan(method="rule", permutations=0)
    ours = {
        frozenset([(rule.snp1, rule.genotype1), (rule.snp2, rule.genotype2)]): rule
        for rule in result.cells.nlargest(100, "rule_chi2").itertuples()
    }
    lines = (RECORDED / "snpruler.txt").read_text().splitlines()
    in_their_order = [ours.pop(frozenset(re.findall(r"(S\d+)\[(\d)\]", line))) for line in lines]
    assert not ours
    assert (np.diff([rule.rule_chi2 for rule in in_their_order]) <= 0).all()
    for rule, line in zip(in_their_order, lines, strict=True):
        assert sorted([rule.cases, rule.controls]) == sorted(map(int, re.findall(r"\d+", line)[:2]))
    assert result.models["rule"][0] == "S5=1 & S18=1"
    np.testing.assert_allclose(result.models["statistic"], result.cells.groupby("rank")["rule_chi2"].max())
