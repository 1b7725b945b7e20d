"""Which chromosomes are autosomes."""

import numpy as np
import pytest

from gpumdr import InputError
from tests.study.files import doses_of, example, load, write_bed

DOSES, STATUS = example(6, missing=0)
SEX = 1 + np.arange(62) % 2


def bed_of(folder, names, doses=DOSES, **properties):
    return write_bed(folder / "s", doses, STATUS + 1, chromosome=names.split(), sex=SEX, **properties)


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("chrI chrIV chrIX chrX chrXVI chrM", {}, "1 4 9 10 16"),
        ("chrI chrIV chrIX chrX chrXVI chrM", {"chr": "IV-X"}, "4 9 10"),
        ("I II IV V X MtDNA", {"chr": "I,V"}, "I V"),
        ("I II III IV V X", {}, "I II III IV V"),
        ("NC_000001.11 NC_000022.10 NC_000023.11 NC_012920.1 NC_000086.8 NC_037328.1", {}, "1 22 NC_037328.1"),
        ("1 2 22 23 24 25", {"autosome_num": 25}, "1 2 22 23 24 25"),
        ("1 2 22 23 24 25", {"chr": "1-22"}, "1 2 22"),
    ],
)
def test_names(tmp_path, names, options, expected):
    assert load(bed_of(tmp_path, names), **options).snps["chr"].tolist() == expected.split()


def test_23_is_x_only_if_males_have_one_copy(tmp_path):
    with pytest.raises(InputError, match="--autosome-num 22 for human data"):
        load(bed_of(tmp_path, "1 2 22 23 23 25"))
    doses = DOSES.copy()
    doses[3:5, SEX == 1] &= 2
    assert load(bed_of(tmp_path, "1 2 22 23 23 25", doses)).snps["chr"].tolist() == ["1", "2", "22"]


def test_females_have_one_z(tmp_path):
    study = load(bed_of(tmp_path, "Z Z Z Z Z Z"), chr="Z")
    np.testing.assert_array_equal(doses_of(study), np.where((DOSES == 1) & (SEX == 2), 3, DOSES))


def test_snps_without_a_position_can_be_kept_as_unplaced(tmp_path):
    bed = bed_of(tmp_path, "1 1 2 2 X X", bp_position=[5, -9, 7, 8, -9, 3])
    assert len(load(bed).snps) == 3
    assert load(bed, keep_unplaced=True).snps[["chr", "pos"]].to_numpy().tolist() == [
        ["1", 5],
        ["0", 0],
        ["2", 7],
        ["2", 8],
    ]


def test_sex_chromosomes_can_be_scanned_as_autosomes(tmp_path):
    bed = bed_of(tmp_path, "1 Z chrZ W NC_000023.11 Y")
    study = load(bed, autosomes="Z,W,NC_000023.11")
    np.testing.assert_array_equal(doses_of(study), DOSES[:5])
    assert study.covariates.empty
    np.testing.assert_array_equal(doses_of(load(bed, autosomes="Z", chr="Z")), DOSES[1:3])
    with pytest.raises(InputError, match="--autosomes names 'MT'"):
        load(bed, autosomes="MT")
