"""Text tables with a row for each sample, as MDR, MB-MDR, GAMETES, R and `plink --recode A` write them.

Rows are coded as they are read. pandas spends so long on each column that wide tables would crawl.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls, grid, limits
from gpumdr.readers.columns import to_number
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.sheets import gather
from gpumdr.readers.source import Source
from gpumdr.readers.text import Row, read_rows
from gpumdr.resources import memory_budget
from gpumdr.words import some


def _check_header(path: Path, number: int, header: list[str]) -> None:
    spellings = calls.Spellings()
    if len(header) < 2:
        problem = "has one column. Separate columns with tabs, commas, semicolons or spaces"
    elif "" in header[1:]:
        problem = f"has no name for column {header.index('', 1) + 1}. Name every column, on the first line"
    elif all(spellings[name] <= 3 or not np.isnan(to_number(name)) for name in header) or (
        2 * sum(spellings[name] != calls.INVALID for name in header) > len(header) > len(set(header))
    ):
        problem = f"holds data ({some(header)}). Add a first line that names the columns"
    else:
        return
    raise InputError(f"{path} line {number} {problem}.")


def read(path: Path, options: StudyOptions, ledger: Ledger) -> Source:
    rows = read_rows(path)
    number, header = next(rows)
    limits.check_size(path, n_snps=len(header) - 1)
    _check_header(path, number, header)
    codes, code_of, budget = bytearray(), calls.Spellings().__getitem__, memory_budget(options.memory)

    def coded_rows() -> Iterator[Row]:
        for count, row in enumerate(rows, 1):
            codes.extend(bytes(map(code_of, row[1])))
            limits.check_size(path, n_samples=count)
            if len(codes) > budget:
                what = f"The first {count:,} rows of {path}"
                raise limits.too_large(what, len(codes), budget, "convert it to a PLINK .bed")
            yield row

    def describe(row: int, column: int) -> str:
        line, fields = next(islice(read_rows(path), row + 1, None))
        return f"line {line} has {fields[column][:60]!r}"

    positions = grid.side_columns(header, options)
    lines, values = gather(coded_rows(), positions)
    ledger.require("samples", len(lines), 2, str(path))
    ledger.add_file(path)
    matrix = np.frombuffer(codes, np.uint8).reshape(len(lines), len(header))
    side = dict(zip(positions, values, strict=True))
    return grid.to_source(grid.Grid(str(path), header, matrix, side, describe, lines), options, ledger)
