"""Text tables of genotypes: with a row for each sample, with a row for each marker, or as R/qtl lays out a cross.

Rows are coded as they are read. pandas spends so long on each column that wide tables would crawl.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls, cross, grid, limits, marker_rows
from gpumdr.readers.columns import to_number
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.progress import Meter
from gpumdr.readers.sheets import gather
from gpumdr.readers.source import Source
from gpumdr.readers.text import Row, read_rows
from gpumdr.resources import memory_budget
from gpumdr.words import some

_ROWS_SAMPLED = 10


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


def _read_grid(
    path: Path,
    header: list[str],
    rows: Iterator[Row],
    front: list[int],
    options: StudyOptions,
    by_marker: bool = False,
) -> grid.Grid:
    """The `front` columns are moved before the others, and their text is kept. They describe markers or a cross."""
    order = list(dict.fromkeys([*front, *range(len(header))]))
    if order != sorted(order):
        header, rows = [header[k] for k in order], ((line, [fields[k] for k in order]) for line, fields in rows)
    side, first = list(range(len(front))) or grid.side_columns(header, options), len(front) * by_marker
    spellings = calls.Spellings(options.missing_genotype)
    codes, code_of, budget = bytearray(), spellings.__getitem__, memory_budget(options.memory)
    meter, uncoded = Meter(f"Reading {path}", "rows"), bytes([calls.INVALID] * first)

    def coded_rows() -> Iterator[Row]:
        for count, row in enumerate(rows, 1):
            codes.extend(uncoded + bytes(map(code_of, row[1][first:] if first else row[1])))
            limits.check_size(path, *((0, count) if first else (count, 0)))
            if len(codes) > budget:
                what = f"The first {count:,} rows of {path}"
                raise limits.too_large(what, len(codes), budget, "convert it to a PLINK .bed")
            meter.add()
            yield row

    def describe(row: int, column: int) -> str:
        fields = next(fields for line, fields in read_rows(path) if line == lines[row])
        return f"line {lines[row]} has {fields[order[column]][:60]!r}"

    lines, values = gather(coded_rows(), side)
    matrix = np.frombuffer(codes, np.uint8).reshape(len(lines), len(header))
    return grid.Grid(str(path), header, matrix, spellings, dict(zip(side, values, strict=True)), describe, lines)


def read(path: Path, options: StudyOptions, ledger: Ledger) -> Source:
    rows = read_rows(path)
    number, header = next(rows)
    sampled = list(islice(rows, _ROWS_SAMPLED))
    body = [[word.strip() for word in fields] for _, fields in sampled]
    ledger.add_file(path)
    if front := marker_rows.describing_columns(header, body, options):
        limits.check_size(path, n_samples=len(header) - len(front))
        table = _read_grid(path, header, chain(sampled, rows), front, options, by_marker=True)
        return marker_rows.to_source(table, len(front), ledger)
    limits.check_size(path, n_snps=len(header) - 1)
    _check_header(path, number, header)
    markers = cross.Map.find(body, calls.Spellings(options.missing_genotype))
    n_skipped, front = (markers.n_rows, markers.traits) if markers else (0, [])
    table = _read_grid(path, header, chain(sampled[n_skipped:], rows), front, options)
    ledger.require("samples", len(table.codes), 2, str(path))
    return cross.to_source(table, markers, options, ledger) if markers else grid.to_source(table, options, ledger)
