"""Relationship matrices as GCTA, PLINK and GEMMA write them."""

from __future__ import annotations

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
from gpumdr.readers.columns import as_words
from gpumdr.readers.ids import IdColumns, Match, no_match, refuse_near_misses
from gpumdr.readers.numbers import read_numbers
from gpumdr.readers.samples import Samples, readable
from gpumdr.readers.sheets import gather
from gpumdr.readers.text import open_text, read_rows
from gpumdr.study.model import Study
from gpumdr.words import counted, some

_ENDINGS = ("", ".grm.bin", ".grm.gz", ".grm.sp", ".grm", ".rel", ".rel.zst", ".rel.bin", ".sXX.txt", ".cXX.txt")
_WITH_IDS = re.compile(r"(.*\.(grm|rel|king|mibs))(\.bin|\.gz|\.zst|\.sp)?")
_LISTED = re.compile(r"\.grm(\.gz|\.zst|\.sp)?$")
_BESIDE = re.compile(r"(?<=\.grm)\.N\.bin$|\.id$")
"""The files that are written beside a matrix, and stand for it."""
_ONLY_NUMBERS = (
    "A kinship matrix holds numbers alone. If yours has row or column names, save the numbers as NAME.rel, and the "
    "rows' ids as NAME.rel.id."
)


def kinship_files(given: Path) -> list[Path]:
    """The matrix, and then the file of its ids if the format has one. `given` may be their prefix."""
    stem = _BESIDE.sub("", str(given))
    endings = ("", ".bin", ".gz", ".zst", ".sp") if stem != str(given) else _ENDINGS
    file = next((path for ending in endings if (path := Path(stem + ending)).is_file()), None)
    if file is None:
        raise InputError(f"--kinship names {given}, which is neither a matrix nor the prefix of a .grm or .rel file.")
    named = _WITH_IDS.fullmatch(str(file))
    return [file, Path(f"{named[1]}.id")] if named else [file]


def read_kinship(given: Path, study: Study) -> Any:
    """[sample, sample], dense or sparse, scaled to a mean diagonal of 1."""
    file, *ids = kinship_files(given)
    rows, size = _rows_by_id(ids[0], study) if ids else _rows_by_order(study)
    try:
        matrix = _listed(file, ids[0], size) if _LISTED.search(file.name) else _numbers(file, size)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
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
    """A line has FID and IID, or IID alone, unless a header says otherwise."""
    if not file.exists():
        raise InputError(f"{file} does not exist. It must list the samples of the kinship matrix beside it.")
    lines = list(read_rows(file))
    first = lines[0][1]
    named = IdColumns.named(first)
    ids = named or (IdColumns(0, 1) if first[1:] else IdColumns(None, 0))
    columns = [as_words(column) for column in gather(iter(lines[bool(named) :]), range(len(first)))[1]]
    samples = Samples.of("the input", *(study.samples[name].to_numpy(object) for name in ("iid", "fid")))
    match = Match.of(samples, None if ids.fid is None else columns[ids.fid], columns[ids.iid])
    if not match.size:
        raise no_match(samples, str(file), match.strangers())
    if absent := match.unlisted():
        refuse_near_misses(match.strangers(), absent, file, samples.origin)
        raise InputError(
            f"{file} lacks {counted(len(absent), 'analysed sample')}: {some(absent, 3)}. "
            f"Leave them out with --keep {file}, or compute the matrix for all."
        )
    for twice in np.flatnonzero(np.bincount(match.theirs[match.known]) > 1)[:1]:
        raise InputError(f"{file} lists {readable(match.ids[twice])!r} twice. Give each sample one row.")
    rows = np.empty(len(match.ids), np.intp)
    rows[match.theirs] = np.arange(len(match.theirs))
    return rows[match.own], len(match.theirs)


def _listed(file: Path, id_file: Path, size: int) -> Any:
    """GCTA's lines of two samples, their SNPs and their relationship. A sparse file counts from 0, and has no SNPs."""
    from scipy.sparse import csr_array, triu

    sparse = file.suffix == ".sp"
    with open_text(file) as text:
        lines = pd.read_csv(text, sep=r"\s+", header=None).to_numpy(float)
    if lines.shape[1] != (width := 3 if sparse else 4) or not np.isfinite(lines[:, :2]).all():
        raise InputError(f"{file} must have {width} numbers on each line, as GCTA writes it.")
    first, second = lines[:, :2].T.astype(int) - (not sparse)
    later, earlier = np.maximum(first, second), np.minimum(first, second)
    if earlier.min() != 0 or later.max() != size - 1:
        raise InputError(
            f"{file} numbers its samples from {lines[:, :2].min():.0f} to {lines[:, :2].max():.0f}, but {id_file} "
            f"lists {size:,}, which count from {int(not sparse)}. Copy both files again."
        )
    lower = csr_array((lines[:, -1], (later, earlier)), (size, size))
    # The array has added up the lines of each pair.
    if lower.nnz < len(lines):
        raise InputError(f"{file} lists a pair of samples twice. Keep one triangle of the matrix, as GCTA does.")
    return (lower + triu(lower.T, 1)).tocsr()


def _numbers(file: Path, size: int) -> NDArray:
    if file.suffix == ".bin":
        is_double = file.stat().st_size in (8 * size * size, 4 * size * (size + 1))
        return np.memmap(file, "<f8" if is_double else "<f4", "r")
    lines = list(read_numbers(file, _ONLY_NUMBERS))
    if size > 1 and [len(line) for line in lines] == list(range(size, 0, -1)):
        raise InputError(f"{file} is an upper triangle. Write the lower one, or the whole square.")
    return np.concatenate([np.empty(0), *lines])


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
