"""The one place that turns a delimited text file or a workbook into rows of fields."""

from __future__ import annotations

import csv
import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from gpumdr.errors import InputError
from gpumdr.readers.columns import as_word

Row = tuple[int, list[str]]
"""A line's number and its fields."""

SPACES = " "
SEPARATORS = ("\t", ";", ",", "|", SPACES)
LINES_SAMPLED = 12
MAX_TITLE_LINES = 5
WORKBOOKS = (".xlsx", ".xls", ".ods")
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BYTES_SAMPLED = 2**22
_NUMBER = re.compile(r"\b\d")
_PASTED = re.compile(r"#?[FI]ID |.*(^|\t) *[-\d.]+ +[-\d.]+ *(\t|$)")
"""A line in which spaces part some columns and tabs others, as `paste` leaves them."""


def require_file(path: Path) -> Path:
    """Pipes are refused because inputs are read twice: for their fingerprint, and again by `merge`."""
    if not path.is_file():
        problem = "is not a regular file. Save the data to one" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    return path


def open_bytes(path: Path) -> BinaryIO:
    if path.suffix.lower() == ".zst":
        import zstandard

        return io.BufferedReader(zstandard.open(path, "rb"))
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path) -> TextIO:
    with open_bytes(path) as file:
        name = chardet.detect(file.read(_BYTES_SAMPLED), max_bytes=_BYTES_SAMPLED, include_encodings=_ENCODINGS)
    # Only the start was seen, and UTF-8 may follow plain ASCII.
    return io.TextIOWrapper(open_bytes(path), "utf-8" if name["encoding"] in ("ascii", None) else name["encoding"])


def _open_workbook(path: Path) -> TextIO:
    """The first sheet, as a spreadsheet would save it with tabs. A short one may be a cover, or a short list."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheet = next(sheets)
        if sheet.height <= MAX_TITLE_LINES and (other := next((s for s in sheets if s.height > MAX_TITLE_LINES), None)):
            raise ValueError(f"the data could be in sheet {sheet.name!r} or {other.name!r}. Delete the other.")
    rows = ("\t".join(" ".join(as_word(cell).replace('"', "'").split()) for cell in row) for row in sheet.to_python())
    return io.StringIO("\n" * (sheet.start or (0, 0))[0] + "\n".join(rows))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without those that hold nothing but separators."""
    opener = _open_workbook if require_file(path).suffix.lower() in WORKBOOKS else open_text
    try:
        with opener(path) as file:
            yield from ((n, line.rstrip("\n")) for n, line in enumerate(file, 1) if line.strip(' \t\n,;|"\x1a\xa0'))
    except UnicodeError:
        raise InputError(f"{path} is not plain text in one encoding. Save it as UTF-8, such as 'CSV UTF-8'.") from None
    except MemoryError:
        raise
    except Exception as error:  # Each decompressor, and the workbook reader, has exceptions of its own.
        raise InputError(f"Cannot read {path}: {error}") from None


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == SPACES else line.split(separator)
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        # A field of absurd length, which the count of fields will report.
        return [line]


def _with_line_breaks(lines: Iterator[tuple[int, str]], separator: str, width: int) -> Iterator[tuple[int, str]]:
    """A quoted cell may go on in the next lines. A whole row ends it, since the quote may be a ditto mark."""
    start, held = 0, ""
    for number, line in lines:
        if held and len(split(line.replace('"', ""), separator)) >= width:
            yield start, held
            held = ""
        start, held = (start, f"{held} {line}") if held else (number, line)
        if held.count('"') % 2 == 0:
            yield start, held
            held = ""
    yield from [(start, held)] * bool(held)


def _filled_width(fields: list[str]) -> int:
    return next((width for width in range(len(fields), 0, -1) if fields[width - 1].strip()), 0)


def _lines_up(lines: list[str], separator: str) -> bool:
    """Whether the separator gives the rows one width, and the first line as many names or one fewer."""
    rows = (split(line, separator) for line in lines)
    named = _filled_width(next(rows))
    return named > 1 and all(len(fields) >= named >= _filled_width(fields) - 1 for fields in rows)


def _is_title(line: str, separator: str) -> bool:
    """A title fills one cell, or has a label such as `Exported:`."""
    fields = split(line, separator)
    return line.startswith("# ") or _filled_width(fields) == 1 or (separator != SPACES and fields[0].endswith(":"))


def _layout(lines: list[str]) -> tuple[int, str]:
    """The number of title lines, and the separator."""
    fitting = [
        (titles, separator)
        for titles in range(max(1, min(MAX_TITLE_LINES + 1, len(lines) - 1)))
        for separator in SEPARATORS
        if all(_is_title(line, separator) for line in lines[:titles])
        and not split(lines[titles], separator)[0].endswith(":")
        and _lines_up(lines[titles:], separator)
    ] or [(0, next((each for each in SEPARATORS if each in lines[0]), SPACES))]
    # A title can have as many words as the table has columns. The header under it then gives it away.
    headed = [(n, s) for n, s in fitting if s != SPACES and _NUMBER.search(lines[-1]) and not _NUMBER.search(lines[n])]
    titles, separator = (headed if headed and fitting[0][1] == SPACES else fitting)[0]
    pasted = separator == "\t" and any(map(_PASTED.match, lines[titles:])) and _lines_up(lines[titles:], SPACES)
    return titles, SPACES if pasted else separator


def read_rows(path: Path) -> Iterator[Row]:
    """Rows of one width, starting with the header if there is one. Fields may have spaces around them.

    R leaves the name of its row names out of the header; it is given here as "".
    """
    lines = (item for item in read_lines(path) if not item[1].startswith("##"))
    sampled = list(islice(lines, LINES_SAMPLED))
    if not sampled:
        raise InputError(f"{path} is empty.")
    titles, separator = _layout([line for _, line in sampled])
    (first_number, first_line), *rest = sampled[titles:]
    first = [field.strip() for field in split(first_line, separator)]
    n_names = len(first)
    body = [split(line, separator) for _, line in rest]
    if body and all(len(fields) == n_names + 1 for fields in body) and any(row[-1].strip() for row in body):
        first = ["", *first]
    elif body and not any(fields[-1].strip() for fields in body):
        first = first[: max(_filled_width(first), *map(_filled_width, body))]
    width = len(first)
    # Where no name or value holds a space, a later line may have spaces for its tabs.
    spaces_serve = separator == "\t" and all(len(line.split()) == width for _, line in sampled[titles:])
    yield first_number, first
    for number, line in _with_line_breaks(chain(rest, lines), separator, width):
        fields = split(line, separator)
        if len(fields) != width and spaces_serve and len(line.split()) == width:
            fields = line.split()
        if len(fields) != width:
            if len(fields) < width or _filled_width(fields) > width:
                raise InputError(
                    f"{path} line {number} has {len(fields)} fields, but line {first_number} has {n_names}. "
                    "Remove any title or footer, write NA for missing values, and put quotes around values "
                    f"that hold {'a space' if separator == SPACES else repr(separator)}."
                )
            del fields[width:]
        yield number, fields
