"""Trait and covariate files, and their counterparts in Python, lined up with the input's samples."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import DEFAULT_MISSING_CODE, MISSING_WORDS, TEXT, Column, as_words, to_number
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import IdColumns, Samples, Words, join_ids, readable
from gpumdr.readers.text import Row, read_rows
from gpumdr.words import counted, some

PEDIGREE_COLUMNS = ("FID", "PAT", "MAT", "SID", "SEX")
_CELLS_IN_BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class Sheet:
    """Named columns beside sample ids."""

    origin: str
    names: list[str]
    """Every column but the ids."""
    data: dict[str, Any]
    """[row] for each column that may be asked for."""
    lines: NDArray[np.int64] | None = None
    rows: NDArray[np.intp] | None = None
    """[sample]: its row, or -1. Without it, the rows are the samples."""
    layout: str = "sheet"
    trait_name: str | None = None
    """The column that the format itself marks as the trait."""

    def column(self, name: str, missing_code: str | None = None) -> Column:
        if self.names.count(name) > 1:
            raise InputError(f"{self.origin} has more than one column named {name!r}. Rename one.")
        data = self.data[name]
        values = np.asarray(data)
        if values.dtype.kind not in "biuf" and values.dtype != TEXT:
            values = as_words(values).astype(TEXT)
        column = Column(
            name,
            self.origin,
            values,
            self.lines,
            layout=self.layout,
            categorical=isinstance(getattr(data, "dtype", None), pd.CategoricalDtype),
            missing_code=missing_code or DEFAULT_MISSING_CODE,
        )
        if self.rows is None:
            return column
        return replace(
            column,
            values=np.append(values, "" if values.dtype == TEXT else np.nan)[self.rows],
            lines=None if self.lines is None else self.lines[self.rows],
            absent=self.rows < 0,
            elsewhere=np.delete(values, self.rows[self.rows >= 0]),
        )


def expand_ranges(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """As in PLINK, `PC1-PC10` stands for those two columns and all between them."""
    expanded: list[str] = []
    for name in wanted:
        first, _, last = name.partition("-")
        is_range = name not in names and first in names and last in names[names.index(first) :]
        expanded += names[names.index(first) : names.index(last) + 1] if is_range else [name]
    return list(dict.fromkeys(expanded))


def find_column(name: str, option: str, sheets: Sequence[Sheet], missing_code: str | None) -> Column:
    """The column from the first sheet that has it."""
    for sheet in sheets:
        if name in sheet.data:
            return sheet.column(name, missing_code)
    listed = " ".join(f"{sheet.origin} has {some(sheet.names, 15)}." for sheet in sheets if sheet.names)
    raise InputError(
        f"{option} names {name!r}, but there is no such column. "
        + (listed or "Give the file that holds it with --pheno or --covar.")
    )


def gather(rows: Iterator[Row], positions: Sequence[int]) -> tuple[NDArray[np.int64], list[NDArray]]:
    """The line numbers and some columns of a file, with text stored compactly."""
    lines: list[int] = []
    blocks: list[NDArray] = [np.empty((0, len(positions)), TEXT)]
    picked = ((number, [fields[position] for position in positions]) for number, fields in rows)
    while block := list(islice(picked, max(1, _CELLS_IN_BLOCK // len(positions)))):
        lines += [number for number, _ in block]
        blocks.append(np.array([fields for _, fields in block], TEXT))
    columns = [np.concatenate([block[:, index] for block in blocks]) for index in range(len(positions))]
    return np.array(lines, np.int64), columns


def _ids_by_content(rows: list[list[str]], samples: Samples) -> IdColumns:
    """For a header that names no ids, or no header: PLINK's two leading columns if they match, else one."""
    if len(rows[0]) > 2:
        first, second = (as_words([fields[index] for fields in rows]) for index in (0, 1))
        known = set(samples.iid)
        by_first, by_second = (sum(word in known for word in set(words)) for words in (first, second))
        if samples.has_families:
            if pd.Index(join_ids(first, second)).isin(samples.full_ids).any() and by_second >= by_first:
                return IdColumns(0, 1)
            if by_first:
                return IdColumns(iid=0)
        if by_second >= by_first or known.intersection(first + "_" + second):
            return IdColumns(0, 1)
    return IdColumns(iid=0)


def _is_header(fields: list[str], ids: IdColumns, samples: Samples) -> bool:
    values = [word for index, word in enumerate(fields) if index not in ids.positions]
    has_data = any(word.lower() in MISSING_WORDS - {""} or not np.isnan(to_number(word)) for word in values)
    return not has_data and not (samples.iid == fields[ids.iid or 0]).any()


def _match(sheet: Sheet, fid: Words | None, iid: Words, samples: Samples, ledger: Ledger) -> Sheet:
    rows = samples.rows_in(fid, iid, sheet.origin)
    strangers = np.delete(np.arange(len(iid)), rows[rows >= 0])
    if (absent := samples.full_ids[rows < 0]).size:
        ledger.notes.append(
            f"{sheet.origin} lacks {counted(len(absent), 'sample')} of {samples.origin}: "
            f"{some(map(readable, absent), 3)}."
        )
    if strangers.size:
        examples = (iid[row] if fid is None else f"{fid[row]} {iid[row]}" for row in strangers)
        ledger.notes.append(
            f"{sheet.origin} has {counted(len(strangers), 'row')} for samples that are not in "
            f"{samples.origin}: {some(examples, 3)}."
        )
    return replace(sheet, rows=rows)


def _read_file(path: Path, stem: str, wanted: Sequence[str] | None, samples: Samples, ledger: Ledger) -> Sheet:
    rows = read_rows(path)
    sampled = list(islice(rows, 1000))
    ledger.add_file(path)
    header = sampled[0][1]
    ids = IdColumns.find(header)
    has_header = ids.iid is not None and not (samples.iid == header[ids.iid]).any()
    if not has_header:
        ids = _ids_by_content([fields for _, fields in sampled], samples)
        has_header = _is_header(header, ids, samples)
    if len(sampled) > 2 and ids.only_count_rows([fields[0] for _, fields in sampled[1:]]):
        raise InputError(
            f"The row names of {path} only count its rows, and rows are never matched by order. "
            "Name the column of sample ids IID."
        )
    positions = [index for index in range(len(header)) if index not in ids.positions]
    if not positions or len(sampled) == has_header:
        raise InputError(
            f"{path} needs rows with a sample id and at least one value, separated by tabs, commas, "
            f"semicolons or spaces. It starts with {some(header)}."
        )
    if has_header:
        names = [header[index] for index in positions]
    else:
        stem = "PC" if re.search(r"\.eigenvec(\.gz)?$", path.name) else stem
        names = [f"{stem}{number}" for number in range(1, len(positions) + 1)]
    chosen = set(names if wanted is None else expand_ranges(wanted, names))
    stored = {name: index for name, index in zip(names, positions, strict=True) if name in chosen}
    if ids.fid is not None:
        stored["FID"] = ids.fid
    lines, (fid, iid, *columns) = gather(
        chain(sampled[has_header:], rows), [ids.fid or 0, ids.iid or 0, *stored.values()]
    )
    sheet = Sheet(str(path), names, dict(zip(stored, columns, strict=True)), lines)
    return _match(sheet, None if ids.fid is None else as_words(fid), as_words(iid), samples, ledger)


def is_row_numbers(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))


def index_ids(index: pd.Index) -> tuple[Words | None, Words]:
    """FID, if a frame's index has two levels, and IID."""
    fid = as_words(index.get_level_values(0)) if index.nlevels == 2 else None
    return fid, as_words(index.get_level_values(-1))


def _from_python(data: Any, option: str, samples: Samples, index: pd.Index | None, ledger: Ledger) -> Sheet:
    origin = f"{option}="
    if isinstance(data, pd.Series):
        data = data.to_frame(option if data.name is None else data.name)
    if not isinstance(data, pd.DataFrame | dict):
        array = data if isinstance(data, pd.Categorical) else np.ma.filled(_unmasked(data), np.nan)
        if array.ndim not in (1, 2):
            raise InputError(f"{origin} must be a file, or an array or frame with a row for each sample.")
        parts = [array] if array.ndim == 1 else array.T
        data = {option + (str(k) if len(parts) > 1 else ""): part for k, part in enumerate(parts, 1)}
    if isinstance(data, dict) and any(isinstance(part, pd.Series) for part in data.values()):
        data = pd.DataFrame(data)
    names, columns = [str(name) for name in data], [column for _, column in data.items()]
    ledger.add_arrays(origin, as_words(names), *map(_hashable, columns))
    ids = IdColumns.find(names)
    kept = [position for position in range(len(names)) if position not in ids.positions]
    sheet = Sheet(origin, [names[k] for k in kept], {names[k]: columns[k] for k in kept})
    if ids.iid is not None:
        fid = None if ids.fid is None else as_words(columns[ids.fid])
        return _match(sheet, fid, as_words(columns[ids.iid]), samples, ledger)
    if isinstance(data, pd.DataFrame) and not (index is not None and index.equals(data.index)):
        fid, iid = index_ids(data.index)
        ledger.add_arrays(f"{origin} index", iid)
        if index is not None and (not samples.named or index.dtype == data.index.dtype):
            own_fid, own_iid = index_ids(index)
            return _match(sheet, fid, iid, Samples.of(f"the index of {samples.origin}", own_iid, own_fid), ledger)
        if samples.named and not is_row_numbers(data.index):
            return _match(sheet, fid, iid, samples, ledger)
    for column in columns:
        if len(column) != len(samples):
            raise InputError(
                f"{origin} has {len(column):,} rows, but {samples.origin} has {len(samples):,} samples. "
                "Give one row for each sample; an array of genotypes is samples x SNPs."
            )
    return sheet


def _unmasked(data: Any) -> Any:
    try:
        return data.astype(float) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise InputError(f"A trait or covariate array must have rows of one length: {error}") from None


def _hashable(column: Any) -> NDArray:
    values = np.asarray(column)
    return values if values.dtype.kind in "biuf" else as_words(values)


def load_sheet(
    given: Any,
    option: str,
    wanted: Sequence[str] | None,
    samples: Samples,
    index: pd.Index | None,
    ledger: Ledger,
) -> Sheet:
    """What `--pheno` or `--covar` gives. Of a file, only the `wanted` columns are kept (all, if None).

    `index` is that of the genotypes, if they came as a frame.
    """
    if isinstance(given, str | Path):
        return _read_file(Path(given), option.upper(), wanted, samples, ledger)
    return _from_python(given, option, samples, index, ledger)
