"""Replication from a result and a second study's files to its own."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import gpumdr
from gpumdr.confirm.replication import holm
from gpumdr.results import files
from tests.results.scans import result_of
from tests.studies import make_study

N_SNPS = 6
IDS = [f"S{index}" for index in range(N_SNPS)]


def draw(seed, effect=1.5, n_samples=1500, n_snps=N_SNPS):
    """Carrying allele 1 at both S0 and S1 raises the risk; a SNP read backwards reverses the effect."""
    rng = np.random.default_rng(seed)
    doses = rng.binomial(2, 0.3, (n_snps, n_samples)).astype(np.uint8)
    return doses, rng.random(n_samples) < expit(effect * (doses[:2] > 0).all(axis=0) - 0.5)


def discover(alleles=("A", "G"), threshold=15, **options):
    study = make_study(*draw(1))
    study.snps[["allele1", "allele0"]] = alleles
    return result_of(study, threshold, **options)


def write_plink(folder, doses, status, alleles=("A", "G"), first=None, ids=IDS, **properties):
    """`first` are the alleles of the first SNP."""
    counted, other = zip(first or alleles, *[alleles] * (len(ids) - 1), strict=True)
    people = [f"Q{index}" for index in range(len(status))]
    properties = {"fid": people, "iid": people, "pheno": (1 + status).astype(str), "sid": ids} | properties
    to_bed(folder / "second.bed", doses.T.astype(float), properties | {"allele_1": counted, "allele_2": other})
    return folder / "second"


def backwards(doses):
    return np.vstack([2 - doses[0], doses[1:]])


@pytest.mark.parametrize("method", ["mbmdr", "boost", "mdr", "rmdr", "chi2"])
def test_a_planted_model_replicates_and_a_null_one_does_not(tmp_path, method):
    discovery = discover(threshold=None, method=method)
    model = gpumdr.replicate(discovery, write_plink(tmp_path, *draw(2)), top=1).models.iloc[0]
    assert (model["snp1"], model["snp2"], model["verdict"]) == ("S0", "S1", "replicated")
    assert model["effect_low"] > 1
    null = gpumdr.replicate(discovery, write_plink(tmp_path, *draw(2, effect=0)), top=1).models.iloc[0]
    assert null["verdict"] == "not_replicated"


def test_the_opposite_direction_does_not_replicate(tmp_path):
    model = gpumdr.replicate(discover(), write_plink(tmp_path, *draw(2, effect=-1.5))).models.iloc[0]
    assert model["statistic"] < -4
    assert model["verdict"] == "not_replicated"


def test_main_effects_replicate_only_a_joint_association(tmp_path):
    doses, _ = draw(2)
    status = np.random.default_rng(3).random(1500) < expit(0.8 * (doses[:2] > 0).sum(axis=0) - 1)
    second = write_plink(tmp_path, doses, status)
    verdicts = [gpumdr.replicate(discover(method=name), second).models["verdict"][0] for name in ("mbmdr", "chi2")]
    assert verdicts == ["not_replicated", "replicated"]


@pytest.mark.parametrize(
    ("first", "status"),
    [(("G", "A"), "swapped"), (("T", "C"), "flipped"), (("C", "T"), "flipped_swapped"), (("a", "g"), "same")],
)
def test_alleles_are_aligned_by_name(tmp_path, first, status):
    doses, outcome = draw(2)
    expected = gpumdr.replicate(discover(), write_plink(tmp_path, doses, outcome)).models
    written = backwards(doses) if "swapped" in status else doses
    found = gpumdr.replicate(discover(), write_plink(tmp_path, written, outcome, first=first)).models
    assert found["alignment1"].tolist() == [status]
    assert found["statistic"].tolist() == pytest.approx(expected["statistic"].tolist())


def test_strand_ambiguous_snps_are_reported(tmp_path):
    doses, outcome = draw(2)
    discovery, alleles = discover(("A", "T")), ("A", "T")
    swapped = gpumdr.replicate(discovery, write_plink(tmp_path, backwards(doses), outcome, alleles, ("T", "A")))
    assert swapped.summary["alignment"] == {"ambiguous": ["S0", "S1"]}
    assert swapped.models["verdict"][0] == "replicated"
    other_strand = gpumdr.replicate(discovery, write_plink(tmp_path, doses, outcome, alleles, ("T", "A"))).models
    assert other_strand.loc[0, ["alignment1", "verdict"]].tolist() == ["reversed", "untested"]
    assert "S0 is strand-ambiguous (A/T)" in other_strand["note"][0]


@pytest.mark.parametrize(
    ("written", "status"),
    [
        ({"ids": ["rs1", *IDS[1:]]}, "absent"),
        ({"first": ("A", "C")}, "mismatched"),
        ({"ids": [*IDS[:-1], "S0"]}, "repeated"),
    ],
)
def test_models_that_cannot_be_tested_are_reported_and_not_counted(tmp_path, written, status):
    replication = gpumdr.replicate(discover(), write_plink(tmp_path, *draw(2), **written), top=15)
    models = replication.models
    assert "S0" in replication.summary["alignment"][status]
    assert (models["verdict"][models["snp1"] == "S0"] == "untested").all()
    assert "S0" in models["note"][0]
    tested = models[models["verdict"] != "untested"]
    expected = multipletests(10 ** -tested["minus_log10_p"], method="holm")[1]
    assert tested["p_adjusted"].to_numpy() == pytest.approx(expected)


def test_holm_agrees_with_statsmodels():
    p_values = np.array([0.04, np.nan, 0.001, 0.011, 0.012, 0.9])
    assert np.delete(holm(p_values), 1) == pytest.approx(multipletests(np.delete(p_values, 1), method="holm")[1])


def test_null_models_replicate_at_the_nominal_rate():
    discovery = result_of(make_study(*draw(4, effect=0, n_snps=20)))
    nominal, family_wise = [], []
    for seed in range(10, 50):
        second = make_study(*draw(seed, effect=0, n_samples=600, n_snps=20))
        models = gpumdr.replicate(discovery, second, top=40).models
        nominal += list(10 ** -models["minus_log10_p"] <= 0.05)
        family_wise.append((models["verdict"] == "replicated").any())
    assert 0.035 < np.mean(nominal) < 0.065
    assert sum(family_wise) <= 5


def test_families_in_the_file_are_used_by_default(tmp_path):
    """Here the whole effect lies between families."""
    doses, outcome = draw(2)
    family = 2 * (doses[0] > 0) + (doses[1] > 0)
    second = write_plink(tmp_path, doses, outcome, fid=family.astype(str))
    within, free = (gpumdr.replicate(discover(), second, strata=strata) for strata in (None, "none"))
    assert (within.summary["grouping"], free.models["verdict"][0]) == ("families", "replicated")
    assert within.models["verdict"][0] != "replicated"


def test_factors_are_aligned_by_their_levels():
    def with_factor(doses, outcome, labels):
        study = make_study(doses, outcome)
        return replace(study, snps=study.snps.assign(labels=[labels] + [None] * (N_SNPS - 1)))

    discovery = result_of(with_factor(*draw(1), ("never", "past", "now")), 15)
    doses, outcome = draw(2)
    expected = gpumdr.replicate(discovery, with_factor(doses, outcome, ("never", "past", "now"))).models
    found = gpumdr.replicate(discovery, with_factor(backwards(doses), outcome, ("now", "past", "never"))).models
    assert found["statistic"][0] == pytest.approx(expected["statistic"][0])
    assert found["verdict"][0] == "replicated"
    assert "--env-name" in gpumdr.replicate(discovery, make_study(doses, outcome)).models["note"][0]


def test_a_result_and_its_files_give_one_answer(tmp_path):
    discovery, second = discover(order="1-3", method="boost"), write_plink(tmp_path, *draw(2))
    files.save(discovery, tmp_path / "first")
    expected = gpumdr.replicate(discovery, second, top=3).models
    gpumdr.replicate(tmp_path / "first", second, top=3, out=tmp_path / "again")
    written = pd.read_csv(tmp_path / "again.tsv", sep="\t")
    assert written["order"].tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert written["statistic"].tolist() == pytest.approx(expected["statistic"].tolist())
    record = json.loads((tmp_path / "again.json").read_text())
    assert record["verdicts"]["replicated"] == (written["verdict"] == "replicated").sum()
    assert all(name.startswith(str(tmp_path)) for name in record["fingerprints"])


def test_files_are_not_overwritten(tmp_path):
    first, second = tmp_path / "first", write_plink(tmp_path, *draw(2))
    files.save(discover(), first)
    gpumdr.replicate(first, second, out=tmp_path / "again")
    with pytest.raises(gpumdr.InputError, match="add force=True"):
        gpumdr.replicate(first, second, out=tmp_path / "again")
    gpumdr.replicate(first, second, out=tmp_path / "again", force=True)
    with pytest.raises(gpumdr.InputError, match="would overwrite a scan"):
        gpumdr.replicate(first, second, out=first, force=True)


def test_refusals(tmp_path):
    doses, outcome = draw(2)
    with pytest.raises(gpumdr.InputError, match="Add top=N"):
        gpumdr.replicate(discover(threshold=None), make_study(doses, outcome))
    with pytest.raises(gpumdr.InputError, match="a trait that is binary, but y is continuous"):
        gpumdr.replicate(discover(), make_study(doses, np.arange(1500), "continuous"))
    with pytest.raises(gpumdr.InputError, match="none of the scan's SNPs"):
        gpumdr.replicate(discover(), write_plink(tmp_path, doses, outcome, ids=[f"rs{name}" for name in IDS]))
    with pytest.raises(gpumdr.InputError, match="Unknown option 'method'"):
        gpumdr.replicate(discover(), make_study(doses, outcome), method="mdr")


def test_the_same_samples_are_refused_even_without_the_scan_s_files(tmp_path):
    same = write_plink(tmp_path, *draw(1))
    with pytest.raises(gpumdr.InputError, match="these are its samples"):
        gpumdr.replicate(discover(), same)
    assert gpumdr.replicate(discover(), same, allow_overlap=True).models["verdict"][0] == "replicated"


@pytest.mark.parametrize(
    ("threshold", "expected", "n_rows"), [(15, "1 of 1 tested models replicate", 1), (1e6, "Add --top N", 0)]
)
def test_the_command(tmp_path, threshold, expected, n_rows):
    files.save(discover(threshold=threshold), tmp_path / "first")
    doses, outcome = draw(2)
    write_plink(tmp_path, backwards(doses), outcome, first=("G", "A"))
    command = [sys.executable, "-m", "gpumdr", "replicate", "first", "second", "--out", "again"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert expected in run.stdout
    assert len(pd.read_csv(tmp_path / "again.tsv", sep="\t")) == n_rows
