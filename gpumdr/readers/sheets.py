"""Named columns of traits and covariates, lined up with the input's samples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import TEXT, Column, as_words, spelled_as
from gpumdr.readers.progress import Meter
from gpumdr.readers.text import WORKBOOKS, Row
from gpumdr.words import some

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
    owners: NDArray[np.intp] | None = None
    """[row]: its sample, or -1. It takes the place of `rows` while some samples have several."""
    header: Sequence[str] = ()
    """A table's columns, with the ids."""

    def column(self, name: str, missing_codes: tuple[str, ...] = ()) -> Column:
        if self.names.count(name) > 1:
            raise InputError(f"{self.origin} has more than one column named {name!r}. Rename one.")
        data = self.data[name]
        values = np.asarray(data)
        if values.dtype.kind not in "biufT":
            values = as_words(values).astype(TEXT)
        column = Column(name, self.origin, values, self.lines, layout=self.layout, declared_codes=missing_codes)
        column = replace(column, categorical=isinstance(getattr(data, "dtype", None), pd.CategoricalDtype))
        return column if self.rows is None else column.take(self.rows, self.rows < 0)


def expand_ranges(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """As in PLINK, `PC1-PC10` stands for those two columns and all between them."""
    expanded: list[str] = []
    for name in wanted:
        ends = name.partition("-")[::2] if "-" in name and not spelled_as(name, names) else ()
        places = [names.index(end) for typed in ends if (end := spelled_as(typed, names))]
        expanded += names[min(places) : max(places) + 1] if len(places) == 2 else [name]
    return list(dict.fromkeys(expanded))


def meant(wanted: Iterable[str | None], names: Sequence[str]) -> set[str]:
    """Those of a file's columns that options name."""
    return {name for typed in expand_ranges(filter(None, wanted), names) if (name := spelled_as(typed, names))}


def find_column(name: str, option: str, sheets: Sequence[Sheet], missing_codes: tuple[str, ...]) -> Column:
    """The column from the first sheet that has it, or else from the first that has it in another letter case."""
    for sheet in sorted(sheets, key=lambda sheet: name not in sheet.data):
        if (found := spelled_as(name, sheet.data)) is not None:
            return sheet.column(found, missing_codes)
    listed = " ".join(f"{sheet.origin} has {some(sheet.names, 15)}." for sheet in sheets if sheet.names)
    if any(other.partition(",")[0] == name for sheet in sheets for other in sheet.names):
        listed += " Commas separate the names in an option, so rename a column that has one."
    if any(sheet.origin.lower().endswith(WORKBOOKS) for sheet in sheets):
        listed += " Only a workbook's first sheet is read."
    raise InputError(
        f"{option} names {name!r}, but there is no such column. "
        + (listed or "Give the file that holds it with --pheno or --covar.")
    )


def gather(
    rows: Iterator[Row], positions: Sequence[int], meter: Meter | None = None
) -> tuple[NDArray[np.int64], list[NDArray]]:
    """The line numbers and some columns of a file, with text stored compactly."""
    lines: list[int] = []
    blocks: list[NDArray] = [np.empty((0, len(positions)), TEXT)]
    picked = ((number, [fields[position] for position in positions]) for number, fields in rows)
    while block := list(islice(picked, max(1, _CELLS_IN_BLOCK // max(1, len(positions))))):
        lines += [number for number, _ in block]
        blocks.append(np.array([fields for _, fields in block], TEXT))
        if meter:
            meter.add(len(block))
    columns = [np.concatenate([block[:, index] for block in blocks]) for index in range(len(positions))]
    return np.array(lines, np.int64), columns
