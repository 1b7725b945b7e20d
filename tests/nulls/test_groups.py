"""Permutation groups and trios."""

import numpy as np
import pytest

from gpumdr import InputError
from tests.study.files import as_frame, doses_of, example, ids, load, planned, write_bed, write_sheet

VALUES = np.random.default_rng(4).normal(size=200)


def pedigree(tmp_path, people, doses=None, **properties):
    """`people` are lines of fid, iid, father, mother and trait."""
    fid, iid, father, mother, trait = zip(*(line.split() for line in people), strict=True)
    doses = example(5, len(people))[0] if doses is None else doses
    return write_bed(tmp_path / "s", doses, trait, fid=fid, iid=iid, father=father, mother=mother, **properties)


def strangers(n, trait=None):
    return [f"U{k} 1 0 0 {trait or 1 + k % 2}" for k in range(n)]


def test_unrelated_samples_have_no_groups(tmp_path, bed):
    assert planned(bed).groups.codes is None
    assert planned(pedigree(tmp_path, [f"0 {k} 0 0 {1 + k % 2}" for k in range(20)])).groups.codes is None


def test_sibships_are_used_where_parents_are_given(tmp_path):
    people = [f"F{k // 4} {k} dad{k // 2 % 2} mum {VALUES[k]}" for k in range(8)]
    prefix = pedigree(tmp_path, [*people, "F0 half dad9 mum 0.3", *strangers(3)])
    plan = planned(prefix)
    assert plan.groups.name == "sibships"
    assert plan.groups.codes.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4]
    assert any("within sibships" in note and "100%" in note for note in plan.notes)
    assert planned(prefix, strata="none").groups.codes is None
    assert planned(prefix, strata="FID").groups.codes.tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 0, 2, 2, 2]


def test_family_ids_are_used_without_parents(tmp_path):
    plan = planned(pedigree(tmp_path, [f"pop{k // 6} {k} 0 0 {1 + k % 2}" for k in range(12)]))
    assert (plan.groups.name, plan.groups.codes.tolist()) == ("families", [0] * 6 + [1] * 6)


def test_families_are_used_where_only_children_are_affected(tmp_path):
    members = ["dad 0 0 1", "mum 0 0 1", "a dad mum 2", "b dad mum 2"]
    plan = planned(pedigree(tmp_path, [f"F{k} {member}" for k in range(5) for member in members]))
    assert (plan.groups.name, plan.groups.codes.tolist()) == ("families", np.repeat(range(5), 4).tolist())


def test_affected_sib_pairs_with_unrelated_controls_are_refused_only_for_permutations(tmp_path):
    prefix = pedigree(tmp_path, [f"F{k // 2} {k} dad mum 2" for k in range(20)] + strangers(20, trait=1))
    for options in ({}, {"covar": VALUES[:40]}):
        with pytest.raises(InputError, match=r"only 0\.0% .* one sample from each family .* --strata"):
            planned(prefix, **options)
    assert planned(prefix, permutations=0).groups.name == "sibships"
    assert planned(prefix, strata="none").groups.codes is None


def test_little_variation_within_groups_is_warned_of(tmp_path, caplog):
    planned(pedigree(tmp_path, [f"F{k // 2} {k} dad mum 2" for k in range(30)] + strangers(10)))
    assert "only 25.0% of the samples" in caplog.text


def test_strata_come_from_a_column(bed):
    status = example()[1]
    plan = planned(bed, pheno={"y": status, "centre": [None] + ["b"] * 30 + ["a"] * 31}, strata="centre")
    assert plan.groups.codes.tolist() == [0] * 30 + [1] * 31
    assert plan.study.dropped["samples"] == {"without 'centre'": 1}
    with pytest.raises(InputError, match="each in its own"):
        planned(bed, pheno={"y": status, "centre": range(62)}, strata="centre")


def test_an_input_without_families_can_take_them_from_the_trait_file(tmp_path):
    doses, status = example()
    as_frame(doses).set_axis(ids()).to_csv(tmp_path / "s.csv")
    pheno = write_sheet(tmp_path / "y.tsv", FID=np.arange(62) // 31, y=status)
    for options in ({}, {"pheno_name": "y"}):
        plan = planned(tmp_path / "s.csv", pheno=pheno, strata="FID", **options)
        assert plan.groups.codes.tolist() == [0] * 31 + [1] * 31


def test_pseudo_controls_carry_the_untransmitted_alleles(tmp_path):
    rng = np.random.default_rng(5)
    given, withheld = rng.integers(0, 2, (2, 2, 12, 30))
    father, mother = given + withheld
    child, pseudo = given.sum(axis=0), withheld.sum(axis=0)
    # Two Mendel errors, and a missing call in each member.
    for snp, calls in enumerate([(0, 0, 1), (2, 1, 0), (3, 1, 1), (1, 3, 1), (1, 1, 3)]):
        father[snp, 0], mother[snp, 0], child[snp, 0] = calls
    members = ["kid dad mum 2", "dad 0 0 0", "mum 0 0 -9"]
    people = [f"F{k} {member}" for k in range(30) for member in members]
    others = ["F0 well dad mum 1", "F1 half dad other 2", "F99 alone 0 0 2"]
    doses = np.hstack([np.stack([child, father, mother], axis=-1).reshape(12, -1), child[:, 1:4]])
    study = load(pedigree(tmp_path, people + others, doses), trios=True)
    child[:5, 0] = pseudo[:5, 0] = 3
    np.testing.assert_array_equal(doses_of(study)[:, 0::2], child)
    np.testing.assert_array_equal(doses_of(study)[:, 1::2], pseudo)
    assert study.trait.outcome.tolist() == [1, 0] * 30
    assert study.matched and study.strata.codes.tolist() == np.repeat(range(30), 2).tolist()
    assert study.samples["iid"].tolist()[:2] == ["kid", "kid_pseudo"]
    assert study.dropped["samples"] == {"in no trio with an affected child": 3}
    np.testing.assert_array_equal(next(study.background("1"))[1].planes, study.genotypes.planes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "found 0 affected samples with both parents"),
        ({"strata": "none"}, "Drop --strata"),
    ],
)
def test_trios_refuse_what_they_cannot_use(bed, options, message):
    with pytest.raises(InputError, match=message):
        load(bed, trios=True, **options)
