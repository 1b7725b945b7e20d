"""Simulated families, populations, genes and traits have the properties that were asked for."""

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.errors import InputError


def doses_of(study):
    return study.genotypes.doses(slice(None)).astype(float)


def test_children_inherit_and_families_are_recruited():
    study = gpumdr.simulate(families=400, children="2-4", affected=2, untyped_parents=0.25, snps=40, ld=0.5)
    people, doses = (
        study.samples.assign(case=study.trait.outcome),
        pd.DataFrame(doses_of(study).T, study.samples["iid"]),
    )
    children = people[people["father"] != "0"]
    assert set(children["fid"].value_counts()) == {2, 3, 4} and children.groupby("fid")["case"].sum().min() == 2
    assert len(people) - len(children) == 600
    typed = children[children["father"].isin(people["iid"])]
    child, father, mother = (doses.loc[typed[name]].to_numpy() for name in ("iid", "father", "mother"))
    assert ((father // 2 + mother // 2 <= child) & (child <= np.ceil(father / 2) + np.ceil(mother / 2))).all()
    assert np.mean(child - (father + mother) / 2) == pytest.approx(0, abs=0.02)


def test_children_have_the_model_s_penetrances():
    study = gpumdr.simulate(families=8000, affected=0, snps=30, ld=0.9, model="velez_01", polygenic=0.5)
    planted = doses_of(study)[study.snps["id"].isin(study.truth.iloc[0])][:, 2::3]
    cells = pd.Series(study.trait.outcome[2::3]).groupby(3 * planted[0] + planted[1]).agg(["mean", "size"])
    table = np.array(study.truth["table"][0].strip("[]").split(","), float)
    assert (abs(cells["mean"] - table) < 4 * np.sqrt(table * (1 - table) / cells["size"]) + 1e-9).all()


def test_linkage_without_association():
    model = {"model": "recessive", "order": 1, "heritability": 0.9, "prevalence": 0.09}
    study = gpumdr.simulate(families=600, children=2, affected=2, snps=50, maf=0.5, linkage_only=True, **model)
    father, mother, first, second = doses_of(study).reshape(50, 600, 4).transpose(2, 0, 1)
    transmitted = [child - (father + mother) / 2 for child in (first, second)]
    assert study.truth.empty and abs(np.mean(transmitted)) < 0.02
    # Two affected children share what came from a parent with one risk allele, and (1 - p) / (1 + p) have just one.
    assert np.corrcoef(*np.reshape(transmitted, (2, -1)))[0, 1] == pytest.approx(0.7 / 1.3, abs=0.05)


@pytest.mark.parametrize("size", [{"samples": 3000}, {"families": 1000}])
def test_populations_differ_in_frequencies_and_trait(size):
    study = gpumdr.simulate(snps=400, fst=0.1, confounding=0.2, trait="continuous", **size)
    second = study.pheno["population"].to_numpy() == 2
    p, q = (doses_of(study)[:, among].mean(axis=1) / 2 for among in (second, ~second))
    assert np.sum((p - q) ** 2) / np.sum(p * (1 - q) + q * (1 - p)) == pytest.approx(0.1, abs=0.02)
    assert np.corrcoef(second, study.trait.outcome)[0, 1] ** 2 == pytest.approx(0.2, abs=0.04)


def test_cases_come_more_often_from_the_second_population():
    people = gpumdr.simulate(snps=2, fst=0.1).pheno
    assert people.groupby("trait")["population"].mean().diff().iloc[1] > 0.15


def test_relatives_share_polygenes_and_traits_their_noise():
    settings = {"trait": "continuous", "traits": 3, "trait_correlation": 0.5, "polygenic": 0.6}
    people = gpumdr.simulate(families=4000, children=2, snps=2, **settings).pheno
    likeness = np.corrcoef(people["trait3"].to_numpy().reshape(-1, 4).T)
    np.testing.assert_allclose([likeness[0, 1], likeness[0, 2], likeness[2, 3]], [0, 0.3, 0.3], atol=0.05)
    assert people["trait"].corr(people["trait2"]) == pytest.approx(0.5 * 0.4, abs=0.04)


def test_models_act_on_the_rare_alleles_of_a_gene(tmp_path):
    settings = {"snps": 60, "gene_size": 10, "maf": 0.1, "model_maf": 0.2, "trait": "continuous"}
    settings |= {"model": "marchini_threshold", "heritability": 0.99}
    study, truth = gpumdr.simulate(**settings), gpumdr.simulate(**settings, out=tmp_path / "s")
    genes = pd.read_csv(tmp_path / "s.genes", sep="\t", header=None)[1]
    burdens = pd.DataFrame(doses_of(study)).groupby(genes).sum()
    assert study.genotypes.minor_frequencies.max() < 0.035 and len(burdens) == 6
    carriers = (burdens.loc[truth.loc[0, ["snp1", "snp2"]]] > 0).all()
    assert np.corrcoef(carriers, study.trait.outcome)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"children": 2}, "needs families"),
        ({"families": 10, "samples": 30}, "cannot apply"),
        ({"families": 10, "affected": 2}, "at least as many"),
        ({"families": 10, "linkage_only": True}, "needs model"),
        ({"families": 10**6}, "the limit is"),
        ({"families": 10**5, "children": 5, "affected": 5, "prevalence": 0.01}, "too few to go on"),
        ({"confounding": 0.2}, "needs fst"),
        ({"traits": 2}, "continuous"),
        ({"gene_size": 7}, "multiple of"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message.replace("needs ", "needs .?")):
        gpumdr.simulate(**settings)
