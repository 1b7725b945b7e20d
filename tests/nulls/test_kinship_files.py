"""Kinship matrices that passed through R or a spreadsheet, or that do not fit their ids."""

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.nulls.kinship_files import read_kinship
from tests.study.files import example, ids, load, write_bed

N = 62
MATRIX = np.corrcoef(np.random.default_rng(0).normal(size=(N, 99))).round(6)
BACKWARDS = MATRIX[::-1, ::-1]


@pytest.fixture
def study(tmp_path):
    doses, status = example()
    return load(write_bed(tmp_path / "s", doses, status + 1))


def write_ids(path, line="{0}\t{0}", header="", names=None):
    path.write_text(header + "".join(line.format(name) + "\n" for name in names or ids()[::-1]))


def write_listed(path, cells):
    path.write_text("".join(f"{i + 1}\t{j + 1}\t99\t{BACKWARDS[i, j]}\n" for i, j in zip(*cells, strict=True)))
    return path


@pytest.mark.parametrize(
    "style",
    [
        {"sep": ","},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "decimal": ",", "encoding": "utf-16"},
        {"sep": " ", "quoting": 1, "encoding": "utf-8-sig"},
    ],
)
def test_a_matrix_as_spreadsheets_save_it(study, tmp_path, style):
    pd.DataFrame(MATRIX).to_csv(file := tmp_path / "k.txt", header=False, index=False, **style)
    np.testing.assert_allclose(read_kinship(file, study), MATRIX)


@pytest.mark.parametrize(
    ("line", "header"),
    [("{0},{0}", ""), ("{0} {0}", "FID IID\n"), ("{0}\t1", "#IID\tSID\n"), ("{0}_{0}", ""), ('"0" "{0}"', "")],
)
@pytest.mark.parametrize("given", ["k.rel", "k.rel.id"])
def test_the_ids_of_a_matrix_match_as_those_of_a_trait_file(study, tmp_path, line, header, given):
    np.savetxt(tmp_path / "k.rel", BACKWARDS)
    write_ids(tmp_path / "k.rel.id", line, header)
    np.testing.assert_allclose(read_kinship(tmp_path / given, study), MATRIX)


@pytest.mark.parametrize("given", ["k.grm.N.bin", "k.grm.id"])
def test_gctas_other_files_stand_for_its_matrix(study, tmp_path, given):
    BACKWARDS[np.tril_indices(N)].astype("<f4").tofile(tmp_path / "k.grm.bin")
    np.full(N * (N + 1) // 2, 99, "<f4").tofile(tmp_path / "k.grm.N.bin")
    write_ids(tmp_path / "k.grm.id")
    np.testing.assert_allclose(read_kinship(tmp_path / given, study), MATRIX, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([*ids(61), "p61"], "Spell them alike"),
        ([f"Q{k}" for k in range(N)], r"No sample id in .*k\.rel\.id"),
        ([*ids(), "P3"], "lists 'P3 P3' twice"),
        ([*ids(61), "Q"], r"k\.rel\.id lacks 1 analysed sample: 'P61 P61'"),
    ],
)
def test_wrong_ids_are_blamed_on_their_file(study, tmp_path, names, message):
    np.savetxt(file := tmp_path / "k.rel", MATRIX)
    with pytest.raises(InputError, match=r"k\.rel\.id does not exist"):
        read_kinship(file, study)
    write_ids(tmp_path / "k.rel.id", names=names)
    with pytest.raises(InputError, match=message):
        read_kinship(file, study)


def test_a_list_of_pairs_must_be_one_triangle_of_its_samples(study, tmp_path):
    write_ids(tmp_path / "k.grm.id")
    file = write_listed(tmp_path / "k.grm", np.triu_indices(N))
    np.testing.assert_allclose(read_kinship(file, study).toarray(), MATRIX)
    write_ids(tmp_path / "k.grm.id", names=["title", *ids()])
    with pytest.raises(InputError, match=r"from 1 to 62, but .*k\.grm\.id lists 63"):
        read_kinship(file, study)
    write_ids(tmp_path / "k.grm.id")
    with pytest.raises(InputError, match="a pair of samples twice"):
        read_kinship(write_listed(file, np.indices((N, N)).reshape(2, -1)), study)
    file.write_text(file.read_text().replace("\t99", ""))
    with pytest.raises(InputError, match="must have 4 numbers on each line"):
        read_kinship(file, study)


def test_an_upper_triangle_and_a_matrix_with_names_are_refused(study, tmp_path):
    (file := tmp_path / "k.txt").write_text("\n".join(" ".join(map(str, abs(MATRIX[k, k:]))) for k in range(N)))
    with pytest.raises(InputError, match="is an upper triangle"):
        read_kinship(file, study)
    pd.DataFrame(MATRIX, ids(), ids()).to_csv(file)
    with pytest.raises(InputError, match=r"line 1: 'P0' is not a finite number.* NAME\.rel\.id"):
        read_kinship(file, study)
