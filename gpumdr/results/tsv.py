"""Tables as text that R, pandas and awk read plainly, and that a spreadsheet does not run."""

from __future__ import annotations

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

ROWS_AT_ONCE = 100_000

_FORMULA = re.compile(r"(?!-$|[+-]\d+(\.\d*)?$)['\s]*[=+\-@]")
"""A lone dash (a deletion) and a signed number are harmless. Leading apostrophes count, so that it undoes."""


def guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _texts(column: pd.Series, digits: int) -> list[str]:
    """Each distinct value is formatted once, which is several times quicker than `to_csv`."""
    codes, distinct = pd.factorize(np.asarray(column.array) if column.dtype.kind in "OT" else column)
    write = {"f": f"%.{digits}g".__mod__, "O": guard}.get(distinct.dtype.kind, str)
    return np.array([*map(write, distinct.tolist()), "NA"], object)[codes].tolist()


def write_tsv(frame: pd.DataFrame, file: Path) -> None:
    digits = [11 if name == "statistic" or name.startswith("p_") else 6 for name in frame]
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
        writer.writerow(frame.columns)
        for start in range(0, len(frame), ROWS_AT_ONCE):
            rows = frame.iloc[start : start + ROWS_AT_ONCE]
            columns = [_texts(column, n) for (_, column), n in zip(rows.items(), digits, strict=True)]
            writer.writerows(zip(*columns, strict=True))
