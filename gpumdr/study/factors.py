"""Factors and exposures that enter combinations as SNPs do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import Column
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Indices, snp_frame
from gpumdr.study.chromosomes import UNPLACED
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import LEVELS_OF
from gpumdr.words import some

MAX_LEVELS = 15


class Factors(NamedTuple):
    snps: pd.DataFrame
    """Rows for `Study.snps`."""
    genotypes: Genotypes
    """The levels as doses. A missing value is a missing call."""
    wide: dict[str, pd.Categorical]
    """Columns for `Study.samples`."""


def is_measured(column: Column, rows: Indices) -> bool:
    return column.is_numeric and len(np.unique(column.numbers()[rows][~column.missing[rows]])) > 3


def _thirds(column: Column, rows: Indices) -> tuple[NDArray[np.intp], list[str]]:
    """Like `Column.levels`, for three groups as equal as ties allow."""
    numbers = column.numbers()
    values, counts = np.unique(numbers[rows][~column.missing[rows]], return_counts=True)
    below = np.cumsum(counts) / counts.sum()
    first = int(np.abs(below[:-2] - 1 / 3).argmin())
    second = first + 1 + int(np.abs(below[first + 1 : -1] - (1 + below[first]) / 2).argmin())
    low, high = values[first], values[second]
    codes = np.where(column.missing, -1, (numbers > low).astype(np.intp) + (numbers > high))
    return codes, [f"<= {low:.6g}", f"{low:.6g} to {high:.6g}", f"> {high:.6g}"]


def code_factors(columns: Sequence[Column], rows: Indices, ledger: Ledger) -> Factors:
    doses, labels, wide = np.full((len(columns), len(rows)), MISSING, np.uint8), [], {}
    for column, row in zip(columns, doses, strict=True):
        measured = is_measured(column, rows)
        codes, names = _thirds(column, rows) if measured else column.levels()
        known = codes[rows] >= 0
        present, levels = np.unique(codes[rows][known], return_inverse=True)
        names = [names[code] for code in present]
        if not 2 <= len(names) <= MAX_LEVELS:
            raise InputError(
                f"--env-name needs factors of 2 to {MAX_LEVELS} levels, but the {column} has {len(names):,} "
                f"among the analysed samples ({some(names)}). Group its values, or make it a covariate."
            )
        row[known] = np.minimum(levels, 2)
        labels.append((*names, "")[:3])
        if len(names) > 3:
            renumbered = np.where(known, np.searchsorted(present, codes[rows]), -1)
            wide[LEVELS_OF + column.name] = pd.Categorical.from_codes(renumbered, pd.Index(names))
            ledger.notes.append(f"Factor {column.name!r} has {len(names)} levels: {some(names, MAX_LEVELS)}.")
            continue
        coding = ", ".join(f"{dose} = {name}" for dose, name in enumerate(names))
        ledger.notes.append(
            f"Factor {column.name!r} is {'cut into thirds and ' if measured else ''}scanned as a SNP with {coding}."
        )
    frame = snp_frame([column.name for column in columns], UNPLACED, 0, "", "")
    return Factors(frame.assign(labels=labels), Genotypes.from_doses(doses), wide)
