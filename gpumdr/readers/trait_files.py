"""What `--pheno` and `--covar` give: a file, or data from Python."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import MISSING_WORDS, as_words, to_number
from gpumdr.readers.ids import IdColumns, Match, are_row_numbers, find_ids, no_match, refuse_near_misses, require_ids
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.progress import Meter
from gpumdr.readers.samples import Samples, Words
from gpumdr.readers.sheets import Sheet, gather, meant
from gpumdr.readers.text import read_rows
from gpumdr.words import counted, some

_ROWS_SAMPLED = 1000
_LEADING = 3
"""These columns are tried as ids even if no sampled row matches, as when few of a biobank were genotyped."""


def is_row_numbers(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))


def index_ids(index: pd.Index) -> tuple[Words | None, Words]:
    """FID, if a frame's index has two levels, and IID."""
    fid = as_words(index.get_level_values(0)) if index.nlevels == 2 else None
    return fid, as_words(index.get_level_values(-1))


def sampled_words(given: Any) -> Iterator[list[str]]:
    """The first rows of a trait file or frame, which show whether a table's header holds samples."""
    if isinstance(given, Path):
        yield from ([word.strip() for word in fields] for _, fields in islice(read_rows(given), 1, _ROWS_SAMPLED))
    elif isinstance(given, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(given).head(_ROWS_SAMPLED)
        yield from (list(as_words(row)) for row in frame.itertuples(index=not is_row_numbers(given.index)))


@dataclass(frozen=True, eq=False)
class SheetReader:
    """Lines sheets up with the samples of one input."""

    samples: Samples
    index: pd.Index | None
    """That of the genotypes, if they came as a frame."""
    id_name: str | None
    ledger: Ledger

    def load(self, given: Any, option: str, wanted: Sequence[str], only_wanted: bool) -> Sheet:
        """`wanted` are the columns that options name. They are no ids, and may be all that is kept of a file."""
        if isinstance(given, str | Path):
            return self._read_file(Path(given), option.upper(), wanted, only_wanted)
        return self._from_python(given, option, wanted)

    def _lined_up(self, sheet: Sheet, match: Match, samples: Samples) -> Sheet:
        origin, absent, strangers = sheet.origin, match.unlisted(), match.strangers()
        owners = match.owners(samples, origin)
        if absent:
            refuse_near_misses(strangers, absent, origin, samples.origin)
            note = f"{origin} lacks {counted(len(absent), 'sample')} of {samples.origin}."
            self.ledger.note_samples(note, f"Not in {origin}", absent)
        if strangers:
            note = f"{origin} has {counted(len(strangers), 'row')} for samples that are not in {samples.origin}."
            self.ledger.note_samples(note, f"Only in {origin}", strangers)
        if match.size < match.known.sum():
            return replace(sheet, owners=owners)
        rows = np.full(len(samples), -1)
        rows[owners[owners >= 0]] = np.flatnonzero(owners >= 0)
        return replace(sheet, rows=rows)

    def _is_header(self, fields: list[str], wanted: Sequence[str]) -> bool:
        if IdColumns.named(fields, self.id_name):
            return True
        has_data = any(word.lower() in MISSING_WORDS - {""} or not np.isnan(to_number(word)) for word in fields)
        return self.samples.id_words.isdisjoint(fields[:2]) and (not has_data or bool(meant(wanted, fields)))

    def _read_file(self, path: Path, stem: str, wanted: Sequence[str], only_wanted: bool) -> Sheet:
        require_ids(self.samples, str(path))
        rows = read_rows(path)
        sampled = list(islice(rows, _ROWS_SAMPLED))
        self.ledger.add_file(path)
        first = sampled[0][1]
        header = first if self._is_header(first, wanted) else []
        body = sampled[bool(header) :]
        if not body:
            raise InputError(f"{path} has a header ({some(first)}) but no rows.")
        if "" in header[1:] and IdColumns.named(body[0][1]) and self.samples.id_words.isdisjoint(body[0][1]):
            raise InputError(f"{path} has two rows of column names. Delete line {sampled[0][0]}.")
        asked, named = meant(wanted, header), IdColumns.named(header, self.id_name)
        known = self.samples.id_words
        tried = [
            k
            for k, name in enumerate(header)
            if k in (named or ())
            or (name not in asked and (k < _LEADING or any(fields[k].strip() in known for _, fields in body)))
        ] or [0, 1][: max(1, len(first) - 1)]
        kept = [k for k in range(len(first)) if k in tried or not (header and only_wanted) or header[k] in asked]
        lines, values = gather(chain(body, rows), kept, Meter(f"Reading {path}", "rows"))
        columns = dict(zip(kept, values, strict=True))
        ids, match = find_ids(self.samples, str(path), header, {k: as_words(columns[k]) for k in tried}, self.id_name)
        if named and ids.iid == 0 and not header[0] and len(set(columns[named.iid])) < len(lines):
            raise InputError(
                f"{path} has one more field than its header has names, or an unnamed first column of ids. Name "
                "every column, and do not mix decimal commas with commas between columns."
            )
        describing = {ids.fid, ids.iid}
        if header and 0 in tried and (not header[0] or are_row_numbers(header[0], columns[0])):
            describing.add(0)
        if header and not named and header[ids.iid]:
            self.ledger.notes.append(f"The rows of {path} are matched by their {header[ids.iid]!r}.")
        positions = [position for position in range(len(first)) if position not in describing]
        if not positions:
            raise InputError(
                f"{path} needs rows with a sample id and at least one value, separated by tabs, commas, "
                f"semicolons or spaces. It starts with {some(first)}."
            )
        stem = "PC" if re.search(r"\.eigenvec(\.gz)?$", path.name) else stem
        names = [header[k] if header else f"{stem}{number}" for number, k in enumerate(positions, 1)]
        data = {name: columns[k] for name, k in zip(names, positions, strict=True) if k in columns}
        if ids.fid in columns:
            data["FID"] = columns[ids.fid]
        return self._lined_up(Sheet(str(path), names, data, lines, header=header), match, self.samples)

    def _from_python(self, data: Any, option: str, wanted: Sequence[str]) -> Sheet:
        origin, samples, index = f"{option}=", self.samples, self.index
        data = _as_columns(data, option)
        names, columns = [str(name) for name in data], [column for _, column in data.items()]
        self.ledger.add_arrays(origin, as_words(names), *map(_hashable, columns))

        def sheet(without: Sequence[int | None] = ()) -> Sheet:
            kept = [position for position in range(len(names)) if position not in without]
            return Sheet(origin, [names[k] for k in kept], {names[k]: columns[k] for k in kept}, header=names)

        # Unless they are named as ids, only words are tried: numbers from Python are usually in sample order.
        named, asked = IdColumns.named(names, self.id_name), meant(wanted, names)
        texts = [
            k for k, column in enumerate(columns) if names[k] not in asked and np.asarray(column).dtype.kind in "OUT"
        ]
        tried = {k: as_words(columns[k]) for k in {*texts, *(named or ())} if k is not None}
        n_known = max((len(samples.id_words.intersection(words)) for words in tried.values()), default=0)
        if named or (samples.named and 2 * n_known > min(len(columns[0]), len(samples))):
            ids, match = find_ids(samples, origin, names, tried, self.id_name)
            return self._lined_up(sheet(ids), match, samples)
        if isinstance(data, pd.DataFrame) and not (index is not None and index.equals(data.index)):
            fid, iid = index_ids(data.index)
            self.ledger.add_arrays(f"{origin} index", iid)
            by_index = index is not None and (not samples.named or index.dtype == data.index.dtype)
            if by_index:
                own_fid, own_iid = index_ids(index)
                samples = Samples.of(f"the index of {samples.origin}", own_iid, own_fid)
            if by_index or (samples.named and not is_row_numbers(data.index)):
                if not (match := Match.of(samples, fid, iid)).size:
                    raise no_match(samples, origin, iid)
                return self._lined_up(sheet(), match, samples)
        for column in columns:
            if len(column) != len(samples):
                raise InputError(
                    f"{origin} has {len(column):,} rows, but {samples.origin} has {len(samples):,} samples. "
                    "Give one row for each sample; an array of genotypes is samples x SNPs."
                )
        return sheet()


def _as_columns(data: Any, option: str) -> pd.DataFrame | dict[str, Any]:
    if isinstance(data, pd.Series):
        return data.to_frame(option if data.name is None else data.name)
    if isinstance(data, pd.DataFrame | dict):
        return pd.DataFrame(data) if any(isinstance(part, pd.Series) for _, part in data.items()) else data
    array = data if isinstance(data, pd.Categorical) else _unmasked(data)
    if array.ndim not in (1, 2):
        raise InputError(f"{option}= must be a file, or an array or frame with a row for each sample.")
    parts = [array] if array.ndim == 1 else array.T
    return {option + (str(k) if len(parts) > 1 else ""): part for k, part in enumerate(parts, 1)}


def _unmasked(data: Any) -> Any:
    try:
        return np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise InputError(f"A trait or covariate array must have rows of one length: {error}") from None


def _hashable(column: Any) -> NDArray:
    values = np.asarray(column)
    return values if values.dtype.kind in "biuf" else as_words(values)
