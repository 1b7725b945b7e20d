"""Who is paired with whom, how the pairs are permuted and folded, and what is refused."""

import numpy as np
import pandas as pd
import pytest

import gpumdr
from gpumdr.errors import InputError
from gpumdr.study.genotypes import MISSING
from tests.families.test_definitions import planned


def table(people, doses=None, **columns):
    """Each person is "FID IID father mother status"."""
    frame = pd.DataFrame([person.split() for person in people], columns=["FID", "IID", "PAT", "MAT", "PHENOTYPE"])
    frame.insert(4, "SEX", 1)
    # Heterozygous parents can have any child.
    drawn = np.where(frame[["PAT"]] == "0", 1, np.random.default_rng(0).integers(3, size=(len(frame), 4)))
    return frame.assign(**columns).join(pd.DataFrame(drawn if doses is None else doses).add_prefix("S"))


def nuclear(n, statuses, fid="F{0}"):
    members = ["dad{0} 0 0 0", "mum{0} 0 0 0", *(f"kid{k}_{{0}} dad{{0}} mum{{0}} {s}" for k, s in enumerate(statuses))]
    return [f"{fid} {member}".format(family) for family in range(n) for member in members]


def swaps(plan):
    """[permutation, pair]"""
    permutations = plan.job.permutations
    return np.array([permutations[index][::2] % 2 for index in range(permutations.count)])


def test_every_affected_child_meets_every_unaffected_full_sibling():
    frame = table([*nuclear(2, "22110"), "F0 half dad0 other 1", "F5 a x y 2", "F5 b y x 1"])
    frame.loc[frame["IID"] == "kid2_0", "S0"] = np.nan
    study = planned(frame, sib_pairs=True).study
    pairs = study.samples["iid"].to_numpy().reshape(-1, 2).tolist()
    assert pairs == [*([f"kid{a}_{f}", f"kid{u}_{f}"] for f in "01" for a in "01" for u in "23"), ["a", "b"]]
    expected = frame.set_index("IID").filter(regex=r"^S\d").loc[np.ravel(pairs)].to_numpy().T.copy()
    expected[0, [0, 1, 4, 5]] = MISSING
    np.testing.assert_array_equal(study.genotypes.doses(slice(None)), expected)
    assert study.trait.outcome.tolist() == [1, 0] * 9
    assert study.dropped["samples"] == {"in no pair": 7}


@pytest.mark.parametrize("shuffle", ["random", "group"])
def test_cousins_share_a_coin_whatever_the_family_ids(shuffle):
    people = [*nuclear(20, "221", "0"), "0 gran 0 0 0"]
    people[0], people[5] = "0 dad0 absent gran 0", "0 dad1 absent gran 0"
    plan = planned(table(people), trios=True, sib_pairs=True, permutations=63, shuffle=shuffle)
    family = plan.study.samples["iid"][::2].str.split("_").str[1].astype(int).clip(1).to_numpy()
    same = (swaps(plan)[:, :, None] == swaps(plan)[:, None]).all(axis=0)
    np.testing.assert_array_equal(same, family[:, None] == family)


@pytest.mark.parametrize("design", [{"trios": True, "sib_pairs": True}, {"sibships": True}])
def test_folds_take_whole_families_and_weigh_alike(design):
    people = [*nuclear(30, "21", "A{0}"), *nuclear(7, "22111", "B{0}")]
    plan = planned(table(people), method="gmdr", folds=5, null_model="glm", **design)
    fold = pd.Series(plan.job.statistic.coding.part)
    assert (fold.groupby(plan.study.samples["fid"]).nunique() == 1).all()
    assert np.ptp(np.bincount(fold)) <= plan.study.samples["fid"].value_counts().min()


def test_an_only_child_stays_put():
    people = [*nuclear(10, "21", "A{0}"), *nuclear(4, "2", "B{0}"), *nuclear(4, "1", "C{0}")]
    plan = planned(table(people), sibships=True, method="gmdr", permutations=20)
    moved = np.any([plan.job.permutations[index] != np.arange(28) for index in range(20)], axis=0)
    assert moved.tolist() == [True] * 20 + [False] * 8


@pytest.mark.parametrize("shuffle", ["random", "group"])
def test_a_sibship_is_turned_upside_down_or_left_alone(shuffle):
    people = [*nuclear(9, "11111", "A{0}"), *nuclear(9, "1111", "B{0}"), *nuclear(1, "1", "C{0}")]
    frame = table(people).assign(PHENOTYPE=np.random.default_rng(0).normal(size=len(people)))
    plan = planned(frame, sibships=True, method="gmdr", permutations=31, shuffle=shuffle)
    ranks = pd.Series(plan.null.scores).groupby(family := plan.study.samples["fid"]).rank().to_numpy()
    upside_down, shares = 1 + family.groupby(family).transform("size") - ranks, []
    for index in range(31):
        permuted = ranks[plan.job.permutations[index]]
        kept, turned = (pd.Series(permuted == order).groupby(family).all() for order in (ranks, upside_down))
        assert (kept | turned).all()
        shares.append(turned[:-1].mean())
    assert np.mean(shares) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("design", [{}, {"shuffle": "group"}, {"sibships": True, "null_model": "glm"}], ids=str)
def test_the_sibships_that_show_linkage_most_are_never_turned(design, tmp_path):
    linked = {"model": "recessive", "order": 1, "prevalence": 0.09, "heritability": 0.9, "linkage_only": True}
    gpumdr.simulate(out=tmp_path / "s", families=60, children="3-5", snps=12, missing=0.02, **linked)
    plan = planned(tmp_path / "s", method="gmdr", permutations=31, **design)
    scores, samples = plan.null.scores - plan.null.scores.mean(), plan.study.samples
    sources = np.array([plan.job.permutations[index] for index in range(31)])
    genotypes = np.equal.outer(plan.study.genotypes.doses(slice(None)), np.arange(4))
    lost, held = [], []
    for rows in samples[samples["father"] != "0"].groupby("fid").groups.values():
        rows = rows[np.argsort(scores[rows].round(6), kind="stable")]
        observed, turned = (np.square(scores[order] @ genotypes[:, rows]).sum() for order in (rows, rows[::-1]))
        lost.append(observed - turned)
        held.append((sources[:, rows] == rows.to_numpy()).all())
    lost, held = np.array(lost), np.array(held)
    assert 5 < held.sum() < 30 and lost[held].min() > lost[~held].max() - 1e-4
    assert lost[~held].sum() <= 0 < lost[~held].sum() + lost[held].min()


def test_by_default_a_sibship_s_scores_only_change_sign():
    frame = table(nuclear(12, "11111")).assign(PHENOTYPE=np.tile([0, 0, 7.0, 1, 20, 4, 3], 12) + np.arange(84) // 7)
    plan = planned(frame, sibships=True, method="gmdr", permutations=5)
    scores = plan.null.scores
    assert scores.tolist() == [2, -9.5, 9.5, 0, -2] * 12
    for index in range(5):
        np.testing.assert_array_equal(abs(scores[plan.job.permutations[index]]), abs(scores))


def test_too_few_pedigrees_are_warned_of(caplog):
    planned(table(nuclear(12, "21")), sibships=True)
    assert "hardly" not in caplog.text
    planned(table(nuclear(2, "21" * 20)), sibships=True)
    assert "With only 2 separate pedigrees" in caplog.text


def test_pgmdr_takes_affected_and_unaffected_children():
    people = nuclear(30, "211")
    age = np.random.default_rng(1).normal(size=len(people))
    age[2] = np.nan
    plan = planned(table(people, age=age), trios=True, covar_name="age", method="gmdr")
    scores, status = plan.null.scores.reshape(-1, 2), np.tile([1, 0, 0], 30)[1:]
    np.testing.assert_array_equal(scores[:, 0], -scores[:, 1])
    # Logistic residuals: the fitted log odds are a line in age, and nothing of age is left.
    risks, ages = status - scores[:, 0], age.reshape(30, 5)[:, 2:].ravel()[1:]
    assert abs(np.corrcoef(np.log(risks / (1 - risks)), ages)[0, 1]) == pytest.approx(1)
    assert scores[:, 0] @ ages == pytest.approx(0, abs=1e-6)


def test_pgmdr_s_shards_merge_to_the_whole_scan(tmp_path):
    gpumdr.simulate(out=tmp_path / "s", families=80, children="1-3", snps=12, trait="continuous")
    given = {"trios": True, "method": "gmdr", "permutations": 19, "threads": 1}
    for shard in ("1/2", "2/2"):
        gpumdr.scan(tmp_path / "s", out=tmp_path / "out", shard=shard, **given)
    pd.testing.assert_frame_equal(gpumdr.merge(tmp_path / "out").models, gpumdr.scan(tmp_path / "s", **given).models)


@pytest.mark.parametrize(
    ("statuses", "options", "message"),
    [
        ("22", {"sib_pairs": True}, "found 0 discordant sib pairs"),
        ("21", {"sib_pairs": True, "covar_name": "age"}, "takes no covariates"),
        ("22", {"trios": True, "covar_name": "age"}, "Every child is affected"),
        ("2", {"sibships": True}, "found no siblings"),
        ("21", {"sibships": True, "trios": True}, "different designs"),
        ("21", {"sibships": True, "strata": "none"}, "Drop --strata"),
        ("21", {"method": "gmdr", "measure": "pdt", "trait": "binary"}, "needs --trios or --sib-pairs"),
        ("21", {"method": "gmdr", "measure": "pdt", "trios": True, "covar_name": "age"}, "without covariates"),
        ("21", {"method": "gmdr", "measure": "phenomics", "trios": True}, "--subgroup-name"),
        ("21", {"method": "gmdr", "trios": True, "subgroup_name": "SEX"}, "is for --method gmdr --measure phenomics"),
        ("21", {"method": "gmdr", "measure": "phenomics", "trios": True, "subgroup_name": "SEX"}, "has 1 value"),
        ("22", {"method": "gmdr", "trios": True}, "needs at least 10 families"),
    ],
)
def test_refusals(statuses, options, message):
    people = nuclear(8, statuses)
    columns = {"age": np.arange(len(people)) * 1.5} if "covar_name" in options else {}
    with pytest.raises(InputError, match=message):
        planned(table(people, **columns), **options)


@pytest.fixture
def tables(tmp_path):
    """Trios as PLINK files, and as three tables of letters, in which the counted allele differs."""
    settings = {"families": 200, "snps": 30, "maf": 0.5, "missing": 0.02}
    doses = gpumdr.simulate(**settings).genotypes.doses(slice(None))
    gpumdr.simulate(out=tmp_path / "s", **settings)
    for name, place in (("case", 2), ("mother", 1), ("father", 0)):
        frame = pd.DataFrame(np.array(["GG", "AG", "AA", "NA"])[doses[:, place::3].T]).add_prefix("rs")
        frame.index = pd.Index([f"trio{number}" for number in range(200)], name="id")
        (frame.iloc[::-1, ::-1] if name == "father" else frame).to_csv(tmp_path / f"{name}.csv")
    return [tmp_path / f"{name}.csv" for name in ("case", "mother", "father")]


def test_three_tables_give_the_pairs_of_a_pedigree(tables):
    study, expected = (planned(source, trios=True).study for source in (tables, tables[0].with_name("s")))
    doses, others = study.genotypes.doses(slice(None)), (study.snps["allele1"] == "G").to_numpy()[:, None]
    assert 0 < others.sum() < 30
    doses = np.where(others & (doses != MISSING), 2 - doses, doses)
    np.testing.assert_array_equal(doses, expected.genotypes.doses(slice(None)))


def test_three_tables_are_checked(tables):
    with pytest.raises(InputError, match="children's table first"):
        planned([tables[1], tables[0], tables[2]], trios=True)
    mothers = pd.read_csv(tables[1], index_col=0)
    changes = {
        "one row for each trio": mothers[1:],
        "differ in 'rs3'": mothers.drop(columns="rs3"),
        "more than two alleles": mothers.assign(rs3=mothers["rs3"].str.replace("A", "T")),
    }
    for message, changed in changes.items():
        changed.to_csv(tables[1])
        with pytest.raises(InputError, match=message):
            planned(tables, trios=True)


def test_each_of_three_tables_may_have_its_own_ids_and_remarks(tables):
    expected = planned(tables, trios=True).study.genotypes.doses(slice(None))
    for path, role in zip(tables, ("child", "mother", "father"), strict=True):
        frame = pd.read_csv(path, index_col=0).loc[[f"trio{number}" for number in range(200)]]
        frame.set_axis(role + frame.index).rename_axis(role).assign(remark="checked twice").to_csv(path)
    with pytest.raises(InputError, match=r"case\.csv has columns that are no SNPs: 'remark'.* --exclude remark"):
        planned(tables, trios=True)
    study = planned(tables, trios=True, exclude="remark").study
    np.testing.assert_array_equal(study.genotypes.doses(slice(None)), expected)


def test_a_status_in_all_three_tables_is_asked_about(tables):
    for path in tables:
        pd.read_csv(path).assign(status=[1, 1, 1, 0] * 50).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"'status'\. Name the trait with --pheno-name"):
        planned(tables, trios=True)
    assert len(planned(tables, trios=True, pheno_name="status").study.samples) == 2 * 150
    assert len(planned(tables, trios=True, exclude="status").study.samples) == 2 * 200


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        (0, "AG", "#VALUE!", r"case\.csv has 1 column that cannot .* line 2 has '#VALUE!'"),
        (1, "AG", "#VALUE!", r"mother\.csv cannot be scanned at 'rs\d+': line 2 has '#VALUE!'"),
        (1, "rs", "RS", "differ in 'RS0'"),
        (2, "trio7,", "trio 7,", r"father\.csv has most ids of .* lacks 'trio7'"),
    ],
)
def test_a_mistake_in_one_of_three_tables_is_found_there(tables, table, old, new, message):
    tables[table].write_text(tables[table].read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        planned(tables, trios=True)


def test_real_pedigrees_have_fewer_coins_than_pairs(public_data):
    plan = planned(public_data / "t1d_families/families", trios=True, permutations=40)
    families = plan.study.samples["fid"][::2].to_numpy()
    assert (pd.DataFrame(swaps(plan).T).groupby(families).nunique() == 1).all(axis=None)
    assert len(set(families)) < 0.6 * len(families)


@pytest.mark.parametrize("shuffle", ["auto", "group"])
def test_a_plain_scan_turns_sibships_over_and_shuffles_the_others(shuffle):
    people = [*nuclear(20, "22111"), *(f"U{k} u{k} 0 0 {1 + k % 2}" for k in range(41))]
    plan = planned(table(people), method="mdr", trait="binary", null_model="glm", permutations=63, shuffle=shuffle)
    status = np.array([plan.job.scores[plan.job.permutations[index]] for index in range(63)])
    children = status[:, :100].reshape(63, 20, 5)
    assert {tuple(each) for each in children.reshape(-1, 5)} == {
        (1, 1, 0, 0, 0),
        (0, 0, 1, 1, 0),
    }
    assert len(np.unique(children[:, :, 0], axis=1).T) > 15
    assert (status[:, 100:].sum(axis=1) == 20).all() and status[:, 100:].std(axis=0).mean() > 0.4


@pytest.mark.parametrize("people", [nuclear(5, "2121212121"), [*nuclear(30, "22", "A{0}"), *nuclear(1, "12" * 30)]])
def test_a_few_large_sibships_are_shuffled_within_as_a_cross_is(people):
    assert planned(table(people), method="mdr", trait="binary", null_model="glm").job.permutations.blocks is None
