"""Genotypes from Python: arrays, pandas frames, and the labelled arrays of pandas-plink."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls, grid, limits
from gpumdr.readers.columns import as_words
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.plink import pedigree
from gpumdr.readers.sheets import Sheet
from gpumdr.readers.source import Doses, Indices, Source, as_slice, chunks, snp_frame

NAME = "the genotype array"
_PEDIGREE_COORDINATES = {"FID": "fid", "IID": "iid", "PAT": "father", "MAT": "mother", "SEX": "gender"}
_SNP_COORDINATES = ("snp", "chrom", "pos", "a0", "a1")
_DASK_CHUNK = 1024
"""pandas-plink decodes this many SNPs at a time, however few are asked for."""


def _encode(values: Any, spellings: calls.Spellings) -> calls.Codes:
    """The codes of a [sample, column] block."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.uint8(MISSING), _encode(values.data, spellings))
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        return spellings.of_numbers(values)
    indices, distinct = pd.factorize(values.astype(object).ravel())
    codes = np.array([*(spellings[str(value)] for value in distinct), MISSING], np.uint8)
    return codes[indices].reshape(values.shape)


def _read_array(array: Any, spellings: calls.Spellings) -> grid.Grid:
    n_samples, n_snps = array.shape
    # Blocks follow the array's own layout, and are small enough that no large temporary is made.
    by_column = array.flags.f_contiguous
    rows = array.T if by_column else array
    codes = np.empty(rows.shape, np.uint8)
    for block in map(as_slice, chunks(np.arange(len(rows)), 8 * rows.shape[1])):
        codes[block] = _encode(rows[block], spellings)
    header = [f"snp{number}" for number in range(1, n_snps + 1)]

    def describe(row: int, column: int) -> str:
        return f"row {row + 1} of {n_samples} has {str(array[row, column])!r}"

    return grid.Grid(NAME, header, codes.T if by_column else codes, spellings, {}, describe)


def _read_frame(frame: pd.DataFrame, spellings: calls.Spellings, options: StudyOptions) -> grid.Grid:
    header = [str(name) for name in frame.columns]
    codes = np.empty(frame.shape[::-1], np.uint8).T
    numeric = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes])
    for kind in (numeric, ~numeric):
        for block in map(as_slice, chunks(np.flatnonzero(kind), len(frame))):
            codes[:, block] = _encode(frame.iloc[:, block].to_numpy(), spellings)
    side = {position: frame.iloc[:, position] for position in grid.side_columns(header, options)}

    def describe(row: int, column: int) -> str:
        return f"row {row + 1} has {str(frame.iat[row, column])!r}"

    return grid.Grid("the genotype frame", header, codes, spellings, side, describe, index=frame.index)


def _read_labelled(array: Any) -> Source:
    """What pandas-plink's `read_plink1_bin` returns. It stays on disk until its SNPs are asked for."""
    samples, data = pedigree(NAME, {name: array[key].values for name, key in _PEDIGREE_COORDINATES.items()})
    data["trait"] = array["trait"].values
    ids, chromosomes, positions, column_5, column_6 = (array[key].values for key in _SNP_COORDINATES)
    snps = snp_frame(
        as_words(ids),
        as_words(chromosomes),
        positions.astype(np.int64),
        as_words(column_5),
        as_words(column_6),
    )

    def stream(wanted: Indices, rows: Indices) -> Iterator[tuple[Indices, Doses]]:
        for chunk in chunks(wanted, len(samples), least=min(_DASK_CHUNK, 2**25 // len(samples))):
            doses = calls.Spellings().of_numbers(array[:, as_slice(chunk)].values[as_slice(rows)]).T.copy()
            if doses.max() > MISSING:
                raise InputError(f"{NAME} holds values other than 0, 1, 2 and NaN. Pass it as it was read.")
            # It counts the .bim's sixth column; allele 1 is the fifth.
            yield chunk, np.where(doses == MISSING, doses, 2 - doses)

    return Source(NAME, samples, snps, stream, Sheet(NAME, list(data), data, layout="pedigree", trait_name="trait"))


def read(given: Any, options: StudyOptions, ledger: Ledger) -> Source:
    labelled = {*_PEDIGREE_COORDINATES.values(), *_SNP_COORDINATES, "trait"} <= set(
        () if isinstance(given, pd.DataFrame) else getattr(given, "coords", ())
    )
    if labelled:
        given = given.transpose("sample", "variant")
    elif not isinstance(given, pd.DataFrame | np.ma.MaskedArray):
        given = np.asarray(given)
    if given.ndim != 2 or 0 in given.shape:
        raise InputError(
            f"The input must be a path, or an array or frame of samples x SNPs, not of shape {given.shape}."
        )
    limits.check_size(NAME, *given.shape)
    if labelled:
        return _read_labelled(given)
    spellings = calls.Spellings(options.missing_genotype)
    table = _read_frame(given, spellings, options) if isinstance(given, pd.DataFrame) else _read_array(given, spellings)
    return grid.to_source(table, options, ledger)
