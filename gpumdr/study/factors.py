"""Discrete factors that enter combinations as SNPs do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.readers.columns import Column
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Indices, snp_frame
from gpumdr.study.chromosomes import UNPLACED
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.words import some

MAX_LEVELS = 3


def code_factors(columns: Sequence[Column], rows: Indices, ledger: Ledger) -> tuple[pd.DataFrame, Genotypes]:
    """Rows for `Study.snps`, and the factors' levels as doses. A missing value is a missing call."""
    doses, labels = np.full((len(columns), len(rows)), MISSING, np.uint8), []
    for column, row in zip(columns, doses, strict=True):
        codes, names = column.levels()
        known = codes[rows] >= 0
        present, levels = np.unique(codes[rows][known], return_inverse=True)
        names = [names[code] for code in present]
        if not 2 <= len(names) <= MAX_LEVELS:
            raise InputError(
                f"--env-name needs factors of 2 or {MAX_LEVELS} levels, but the {column} has {len(names):,} "
                f"among the analysed samples ({some(names)}). Group its values, or make it a covariate."
            )
        row[known] = levels
        labels.append(tuple(names + [""] * (MAX_LEVELS - len(names))))
        coding = ", ".join(f"{dose} = {name}" for dose, name in enumerate(names))
        ledger.notes.append(f"Factor {column.name!r} is scanned as a SNP with {coding}.")
    frame = snp_frame([column.name for column in columns], UNPLACED, 0, "", "")
    return frame.assign(labels=labels), Genotypes.from_doses(doses)
