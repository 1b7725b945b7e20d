"""Genes and ranges in lists, set against set, and the table of gene pairs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpumdr
from gpumdr import InputError
from gpumdr.confirm.gene_pairs import _Maxima
from gpumdr.tables.counting import observed_tables
from tests.studies import make_study, random_doses, statistic_of
from tests.study.files import load, write_bed

N_SNPS, N_SAMPLES = 24, 400
GENES = {"ONE": [0], "TWO": [1, 2, 3], "OVERLAPS": [3, 4], "BIG": list(range(12, 22)), "LAST": [23]}
QUICK = {"threads": 1, "null_model": "glm"}


@pytest.fixture
def study(tmp_path):
    """Twelve SNPs on each of two chromosomes, 2 Mb apart. SNPs 2 and 15 interact."""
    rng = np.random.default_rng(0)
    doses = random_doses(rng, N_SNPS, N_SAMPLES, 0.01, (0.3, 0.5))
    trait = rng.normal(size=N_SAMPLES) + 0.9 * ((doses[2] + doses[15]) % 2)
    positions = 2_000_000 * (1 + np.arange(N_SNPS) % 12)
    prefix = write_bed(tmp_path / "study", doses, trait, chromosome=np.repeat(["1", "2"], 12), bp_position=positions)
    lines = [
        f"chr{1 + rows[0] // 12}\t{positions[rows[0]] - 1}\t{positions[rows[-1]]}\t{name}\n"
        for name, rows in GENES.items()
    ]
    (tmp_path / "genes.bed").write_text("".join(lines) + "chr2\t5\t9\tEMPTY\nchr1\t12000000\t13999000\tBETWEEN\n")
    return prefix, tmp_path / "genes.bed", doses, trait


def rows_in(study):
    return [int(name[2:]) for name in study.snps["id"]]


def test_snps_get_their_genes_to_the_base(study):
    prefix, genes, *_ = study
    labels = load(prefix, genes=genes).snps["gene"].tolist()
    assert labels[:7] == ["ONE", "TWO", "TWO", "TWO,OVERLAPS", "OVERLAPS", None, None]
    assert load(prefix, genes=genes, gene_window=0.999).snps["gene"][5:7].tolist() == ["BETWEEN", None]
    assert load(prefix, genes=genes, gene_window=1).snps["gene"][5:7].tolist() == ["BETWEEN", "BETWEEN"]


def test_lists_take_ids_genes_and_ranges(study, tmp_path):
    prefix, genes, *_ = study
    assert rows_in(load(prefix, genes=genes, extract="TWO,rs7,chr2:2000000-4000000")) == [1, 2, 3, 7, 12, 13]
    assert rows_in(load(prefix, exclude="1:4000000-99000000,2:1-23999999")) == [0, 23]
    listed = tmp_path / "list"
    listed.write_text("rs9 BIG\nOVERLAPS\nEMPTY\n2:24000000-24000000\n")
    chosen = load(prefix, genes=genes, extract=listed)
    assert rows_in(chosen) == [3, 4, 9, 23]
    assert any("no SNP in 'EMPTY'" in note for note in chosen.notes)
    listed.write_text("1 1 5000000 first\n2 21000000 23000000 second\n")
    assert rows_in(load(prefix, extract=listed)) == [0, 1, 22]
    listed.write_text("rs4 1 10000000\nrs5 1 12000000\n")
    assert rows_in(load(prefix, extract=listed)) == [4, 5]


def test_lists_that_cannot_be_honoured_are_refused(study, tmp_path):
    prefix, genes, *_ = study
    (tmp_path / "names").write_text("rs1 A\nrs2 B\n")
    (tmp_path / "elsewhere.bed").write_text("7 1 900000000 A\n")
    for options, message in [
        ({"extract": "TWO"}, "'TWO' is not in"),
        ({"extract": "EMPTY", "genes": genes}, "no SNP in 'EMPTY'"),
        ({"exclude": "6:25-34"}, "base pairs"),
        ({"extract": "1:9-5"}, "ends before it starts"),
        ({"against": "rs1"}, "Give both lists"),
        ({"with_": "rs1", "against": "rs2", "order": 3}, "takes no other"),
        ({"gene_window": 5}, "needs"),
        ({"genes": tmp_path / "names", "gene_window": 5}, "lists SNPs by name"),
        ({"genes": tmp_path / "elsewhere.bed"}, "genome build"),
        ({"genes": genes, "gene_pairs": 5, "permutations": 0}, "with permutations"),
    ]:
        with pytest.raises(InputError, match=message):
            gpumdr.scan(prefix, **options, **QUICK)


@pytest.mark.parametrize(
    ("lists", "first", "second"),
    [
        ({}, range(N_SNPS), range(N_SNPS)),
        ({"with_": "rs2,rs14,LAST"}, [2, 14, 23], range(N_SNPS)),
        ({"with_": "BIG,TWO", "against": "rs0,rs2,rs13,rs14,LAST"}, [1, 2, 3, *range(12, 22)], [0, 2, 13, 14, 23]),
    ],
)
def test_pairs_and_gene_pairs_match_brute_force(study, tmp_path, lists, first, second):
    prefix, genes, doses, trait = study
    rng = np.random.default_rng(1)
    permutations = np.array([rng.permutation(N_SAMPLES) for _ in range(39)])
    np.save(tmp_path / "shuffles.npy", permutations)
    options = {"genes": genes, "permutation_file": tmp_path / "shuffles.npy", "out": tmp_path / "r"}
    gpumdr.scan(prefix, **options, **lists, **QUICK)
    result = gpumdr.load(tmp_path / "r")

    pairs = sorted({(min(a, b), max(a, b)) for a in first for b in second if a != b})
    assert sorted((int(row.snp1[2:]), int(row.snp2[2:])) for row in result.models.itertuples()) == pairs
    assert result.summary["combinations"] == len(pairs)
    for row in result.models.itertuples():
        own = ",".join(name for name, rows in GENES.items() if int(row.snp1[2:]) in rows)
        assert row.gene1 == own or (not own and pd.isna(row.gene1))
    scores = []
    for values in (trait, *trait[permutations]):
        made = make_study(doses, values, "continuous")
        statistic = statistic_of(made)
        scores.append(statistic.score(observed_tables(made.genotypes, statistic.coding, np.array(pairs, np.int32))))
    expected = {}
    for one, other in itertools.combinations(GENES, 2):
        inside = [{a, b} & set(GENES[one]) and {a, b} & set(GENES[other]) for a, b in pairs]
        if any(inside) and {one, other} != {"TWO", "OVERLAPS"}:
            maxima = np.array(scores)[:, np.flatnonzero(list(map(bool, inside))), 0].max(axis=1)
            expected[one, other] = sum(map(bool, inside)), maxima
    table = result.gene_pairs
    assert len(table) == len(expected)
    for row in table.itertuples():
        n_pairs, (observed, *maxima) = expected[row.gene1, row.gene2]
        assert (row.pairs, row.statistic) == (n_pairs, pytest.approx(observed, rel=1e-4))
        assert int(row.snp1[2:]) in GENES[row.gene1] and int(row.snp2[2:]) in GENES[row.gene2]
        if n_reaching := np.sum(np.array(maxima) >= observed - 1e-9):
            assert row.p_gene == pytest.approx((1 + n_reaching) / 40)
        else:
            assert row.p_gene == pytest.approx(_Maxima(range(39), observed, np.array(maxima), 1).p, rel=1e-3)
    assert table.loc[0, ["gene1", "gene2", "snp1", "snp2"]].tolist() == ["TWO", "BIG", "rs2", "rs15"]


def test_gene_pairs_do_not_depend_on_the_split(study, tmp_path):
    prefix, genes, *_ = study
    options = {"genes": genes, "with_": "TWO,ONE,rs12", "against": "BIG", "permutations": 99, "null_model": "glm"}
    gpumdr.scan(prefix, out=tmp_path / "whole", threads=2, **options)
    for shard in ("1/2", "2/2"):
        gpumdr.scan(prefix, out=tmp_path / "split", shard=shard, backend="numpy", threads=1, **options)
    gpumdr.merge(tmp_path / "split", out=tmp_path / "split")
    for suffix in (".tsv", ".genes.tsv"):
        assert (tmp_path / f"whole{suffix}").read_bytes() == (tmp_path / f"split{suffix}").read_bytes()


def test_only_the_best_models_genes_are_tested_but_all_are_corrected_for(study, tmp_path):
    prefix, genes, *_ = study
    result = gpumdr.scan(prefix, genes=genes, gene_pairs=2, permutations=99, **QUICK)
    table = result.gene_pairs
    assert len(table) == 2 and table.loc[0, "snp_verdict"] == "significant"
    assert table.loc[0, "p_adjusted"] == pytest.approx(10 * table.loc[0, "p_gene"])
    page = gpumdr.report(result, tmp_path / "page", models=0).read_text(encoding="utf-8")
    assert "<td><i>TWO</i></td><td><i>BIG</i></td>" in page


@pytest.mark.parametrize("law", [stats.expon(), stats.chi2(1), stats.chi2(4), stats.gumbel_r()])
def test_p_values_beyond_the_permutations_hold_their_level(law):
    """The chance of a p-value below 1e-4 with 99 permutations, integrated over the observed statistic."""
    rng, chances = np.random.default_rng(0), []
    for maxima in law.rvs((150, 99), random_state=rng):
        low, high = maxima.max(), maxima.max() + 200
        for _ in range(14):
            middle = (low + high) / 2
            low, high = (middle, high) if _Maxima(range(99), middle, maxima, 1).p > 1e-4 else (low, middle)
        chances.append(law.sf(high))
    assert 0.1e-4 < np.mean(chances) < 1.3e-4
