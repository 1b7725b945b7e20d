"""The combinations that `--pairs` lists, as rows of a study."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpumdr.arrays import Combinations
from gpumdr.errors import InputError
from gpumdr.options.common import MAX_ORDER, MAX_TOP
from gpumdr.readers.text import read_rows
from gpumdr.words import counted, some

_NO_SNP = ("", "NA")
"""What a result has in place of the SNPs that a lower order lacks."""


class PairList(NamedTuple):
    combinations: dict[int, Combinations]
    """By order, each once."""
    notes: list[str]


def read_pair_list(path: Path, snp_ids: pd.Series) -> PairList:
    rows_of: dict[str, int | None] = {}
    for row, name in enumerate(snp_ids):
        rows_of[name] = None if name in rows_of else row
    found: dict[int, set[tuple[int, ...]]] = {}
    lacking = []
    for number, names in _listed_names(path, rows_of):
        if len(set(names)) < len(names):
            raise InputError(f"--pairs {path} line {number} names one SNP twice. Correct or remove the line.")
        if shared := [name for name in names if rows_of.get(name, 0) is None]:
            raise InputError(
                f"--pairs {path} line {number} names {some(shared)}, which several SNPs share. Rename them."
            )
        rows = [own for name in names if (own := rows_of.get(name)) is not None]
        if len(rows) < len(names):
            lacking.append(" x ".join(names))
        else:
            found.setdefault(len(rows), set()).add(tuple(sorted(rows)))
    if not found:
        raise InputError(
            f"No line of --pairs {path} ({some(lacking, 2)}) has all its SNPs among those that can be scanned "
            f"({some(snp_ids, 3)}). Check the ids and the filters."
        )
    note = f"Skipped {counted(len(lacking), 'line')} of {path} whose SNPs are not all scanned: {some(lacking, 3)}."
    return PairList(
        {order: np.array(sorted(found[order]), np.int32) for order in sorted(found)}, [note] * bool(lacking)
    )


def _listed_names(path: Path, known: dict[str, int | None]) -> list[tuple[int, list[str]]]:
    """From the columns headed snp1, snp2 and so on, or without such a header, from those that hold any known id."""
    rows = []
    for number, fields in read_rows(path):
        # A result guards ids that a spreadsheet would run with an apostrophe.
        rows.append((number, [name if name in known else name.removeprefix("'") for name in map(str.strip, fields)]))
        if len(rows) > MAX_TOP + 1:
            raise InputError(
                f"--pairs {path} has more than {MAX_TOP:,} lines, which is the limit. Split it, or use --with."
            )
    first = rows[0][1]
    columns = [place for place, name in enumerate(first) if re.fullmatch(r"snp_?[1-9ab]", name, re.IGNORECASE)]
    counts_up = "".join(first[place][-1].lower() for place in columns) in ("ab", "123456789"[: len(columns)])
    # SNPs may themselves be called snp1 and snp2, so a header must also hold a word that is no id.
    if len(columns) > 1 and counts_up and any(name not in known and name[:1].isalpha() for name in first):
        rows = rows[1:]
    else:
        columns = [
            place for place in range(len(first)) if len(first) == 2 or any(names[place] in known for _, names in rows)
        ]
    if not 2 <= len(columns) <= MAX_ORDER:
        raise InputError(
            f"--pairs {path} must have two to {MAX_ORDER} SNP ids on each line, such as {some(known, 2)}, but has ids "
            f"of the study in {counted(len(columns), 'column')}. Head the columns snp1 and snp2 if there are others."
        )
    chosen = [(number, [names[place] for place in columns]) for number, names in rows]
    listed = [(number, [name for name in names if name in known or name not in _NO_SNP]) for number, names in chosen]
    return [(number, names) for number, names in listed if names]
