"""Relationship matrices as GCTA, PLINK and GEMMA write them."""

from __future__ import annotations

import gzip
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls.markers import genome_of
from gpumdr.readers.samples import join_ids
from gpumdr.study.model import Study
from gpumdr.words import counted, some

_ENDINGS = ("", ".grm.bin", ".grm.gz", ".grm.sp", ".grm", ".rel", ".rel.bin", ".sXX.txt", ".cXX.txt")
_WITH_IDS = re.compile(r"(.*\.(grm|rel|king))(\.bin|\.gz|\.sp)?")


def kinship_files(given: Path) -> list[Path]:
    """The matrix, and then the file of its ids if the format has one. `given` may be their prefix."""
    file = next((path for ending in _ENDINGS if (path := Path(f"{given}{ending}")).is_file()), None)
    if file is None:
        raise InputError(f"--kinship names {given}, which is neither a file nor the prefix of a .grm or .rel file.")
    named = _WITH_IDS.fullmatch(str(file))
    return [file, Path(f"{named[1]}.id")] if named else [file]


def read_kinship(given: Path, study: Study) -> Any:
    """[sample, sample], dense or sparse, scaled to a mean diagonal of 1."""
    file, *ids = kinship_files(given)
    try:
        rows, size = _rows_by_id(ids[0], study) if ids else _rows_by_order(study)
        matrix = _listed(file, size) if re.search(r"\.grm(\.gz|\.sp)?$", file.name) else _numbers(file, size)
    except (OSError, ValueError, EOFError, KeyError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot read {file} as a relationship matrix of GCTA, PLINK or GEMMA: {error}") from None
    dense = isinstance(matrix, np.ndarray)
    matrix = _square(matrix, rows, size, file, bool(ids)) if dense else matrix[rows][:, rows]
    if not np.isfinite(matrix.sum()) or matrix.diagonal().min() <= 0 or abs(matrix - matrix.T).max() > 1e-4:
        raise InputError(f"{file} must be symmetric and finite, with a positive diagonal, as a kinship matrix is.")
    return matrix / matrix.diagonal().mean()


def _rows_by_order(study: Study) -> tuple[NDArray[np.intp], int]:
    genome = genome_of(study)
    return genome.sample_rows, genome.n_input_samples


def _rows_by_id(file: Path, study: Study) -> tuple[NDArray[np.intp], int]:
    ids = pd.read_csv(file, sep=r"\s+", header=None, dtype=str, na_filter=False).to_numpy(object)
    ids = ids[ids[0, 0] in ("#FID", "#IID") :]
    fid, iid = (study.samples[name].to_numpy(object) for name in ("fid", "iid"))
    listed, wanted = pd.Index(ids[:, min(1, ids.shape[1] - 1)]), iid
    if ids.shape[1] > 1 and not listed.is_unique:
        listed, wanted = pd.Index(join_ids(ids[:, 0], ids[:, 1])), join_ids(fid, iid)
    if not listed.is_unique:
        raise InputError(f"{file} lists {some(listed[listed.duplicated()], 1)} twice. Give each sample one row.")
    rows = listed.get_indexer(wanted)
    if len(absent := iid[rows < 0]):
        raise InputError(
            f"{file} lacks {counted(len(absent), 'analysed sample')}: {some(absent, 3)}. "
            f"Leave them out with --keep {file}, or compute the matrix for all."
        )
    return rows, len(ids)


def _listed(file: Path, size: int) -> Any:
    """GCTA's lines of two samples and their relationship. A sparse file counts the samples from 0."""
    from scipy.sparse import csr_array, triu

    lines = pd.read_csv(file, sep=r"\s+", header=None).to_numpy(float)
    first, second = lines[:, :2].T.astype(int) - (file.suffix != ".sp")
    lower = csr_array((lines[:, -1], (np.maximum(first, second), np.minimum(first, second))), (size, size))
    return (lower + triu(lower.T, 1)).tocsr()


def _numbers(file: Path, size: int) -> NDArray:
    if file.suffix == ".bin":
        is_double = file.stat().st_size in (8 * size * size, 4 * size * (size + 1))
        return np.memmap(file, "<f8" if is_double else "<f4", "r")
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt") as lines:
        return np.concatenate([np.array(line.split(), float) for line in lines])


def _square(numbers: NDArray, rows: NDArray[np.intp], size: int, file: Path, has_ids: bool) -> Floats:
    if len(numbers) == size * size:
        matrix = np.asarray(numbers.reshape(size, size)[np.ix_(rows, rows)], float)
        return matrix if np.triu(matrix, 1).any() else matrix + np.tril(matrix, -1).T  # PLINK's square0
    if len(numbers) == math.comb(size + 1, 2):
        later = (np.maximum(row, rows) for row in rows)
        return np.array([numbers[k * (k + 1) // 2 + row + rows - k] for row, k in zip(rows, later, strict=True)], float)
    samples = "its .id file lists" if has_ids else "the genotype file has, in that order, since it has no ids"
    raise InputError(
        f"{file} holds {len(numbers):,} numbers. It must be a square or a lower triangle for the {size:,} "
        f"samples that {samples}."
    )
