"""Covariates as a numeric design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.null_model import CovariateKinds
from gpumdr.readers.columns import Column
from gpumdr.readers.ledger import Ledger
from gpumdr.study.collinearity import independent_columns
from gpumdr.words import some

MAX_TERMS = 1000


def as_declared(column: Column, kinds: CovariateKinds) -> Column:
    if column.name in kinds.covar_cat:
        return replace(column, categorical=True)
    if column.name in kinds.covar_linear:
        column = replace(column, categorical=False)
        column.numbers()  # refuses the first word that is no number
    return column


def _terms(column: Column, samples: NDArray[np.intp], ledger: Ledger) -> dict[str, NDArray]:
    if column.is_numeric:
        return {column.name: column.numbers()[samples]}
    codes, names = column.levels()
    present = np.unique(codes[samples])
    if len(present) > min(MAX_TERMS, len(samples) // 2):
        raise InputError(
            f"The {column} is read as a category, but it has {len(present):,} values "
            f"({some(names, 3)}). Write plain numbers, or leave it out by listing the others in --covar-name."
        )
    levels = some((names[code] for code in present), 8)
    ledger.notes.append(f"Covariate {column.name!r} is a category: {levels}.")
    # A category with one value gives a constant term, which is then reported like any other.
    return {f"{column.name}={names[code]}": codes[samples] == code for code in present[len(present) > 1 :]}


def build_design(columns: Sequence[Column], samples: NDArray[np.intp], ledger: Ledger) -> pd.DataFrame:
    """Numbers as they are and an indicator for each category but the first, without redundant terms."""
    terms: dict[str, NDArray] = {}
    for column in columns:
        for name, values in _terms(column, samples, ledger).items():
            terms[name if name not in terms else f"{name} of {column.origin}"] = values
    if not terms:
        return pd.DataFrame(index=pd.RangeIndex(len(samples)))
    if len(terms) > min(MAX_TERMS, len(samples) - 3):
        raise InputError(
            f"The covariates make {len(terms):,} terms for {len(samples):,} samples; the limit is "
            f"{MAX_TERMS:,}, and fewer than the samples. Choose some with --covar-name."
        )
    names, design = np.array(list(terms), object), np.array(list(terms.values()), float).T
    kept = independent_columns(design)
    if not kept.all():
        ledger.notes.append(f"Left out as constant, or collinear with earlier covariates: {some(names[~kept])}.")
    return pd.DataFrame(design[:, kept], columns=list(names[kept]), copy=False)
