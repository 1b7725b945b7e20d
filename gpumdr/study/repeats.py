"""Samples that were measured several times, as in several trials or years."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import NO_MORE_CODES, Column
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet
from gpumdr.study.covariates import build_design
from gpumdr.words import counted, some

_MAX_TRIALS = 100


def refuse(sheet: Sheet, samples: Samples, holds_trait: bool) -> NoReturn:
    assert sheet.owners is not None
    sample = int(np.bincount(sheet.owners[sheet.owners >= 0]).argmax())
    advice = (
        "If the rows are measurements of a continuous trait, pass --repeats mean. Otherwise keep one."
        if holds_trait
        else "Keep one, or put covariates that differ between measurements in the trait file, and pass --repeats mean."
    )
    raise InputError(f"Sample {samples.iid[sample]!r} is in {sheet.origin} more than once. {advice}")


def _numbers_trials(column: Column, linear: Sequence[str]) -> bool:
    """A few whole numbers label trials or years, whose effects need not lie on a line."""
    if column.name in linear or not column.is_numeric:
        return False
    values = column.numbers()[~column.missing]
    return not (values % 1).any() and len(np.unique(values)) <= min(_MAX_TRIALS, len(values) // 10)


class Measurements:
    """The rows of a trait file that belong to chosen samples."""

    def __init__(self, sheet: Sheet, chosen: Mask) -> None:
        assert sheet.owners is not None
        rows = np.flatnonzero(np.append(chosen, False)[sheet.owners])
        self.sheet, self._owners = replace(sheet, rows=rows, owners=None), sheet.owners[rows]
        self._absent = ~np.isin(np.arange(len(chosen)), self._owners)

    def holds(self, column: Column) -> bool:
        return column.origin == self.sheet.origin

    def _a_known_row(self, column: Column) -> NDArray[np.intp]:
        """[sample]: one of its rows with a value, or -1."""
        rows, known = np.full(len(self._absent), -1), np.flatnonzero(~column.missing)
        rows[self._owners[known]] = known
        return rows

    def _varies(self, column: Column) -> bool:
        values = column.numbers() if column.is_numeric else column.categories()[0]
        return bool((values != values[self._a_known_row(column)[self._owners]])[~column.missing].any())

    def by_sample(self, column: Column) -> Column:
        if not self.holds(column):
            return column
        if self._varies(column):
            raise InputError(f"The {column} differs between the rows of one sample, so it can only be a covariate.")
        return column.take(self._a_known_row(column), self._absent)

    def average(
        self, trait: Column, covariates: Sequence[Column], linear: Sequence[str], ledger: Ledger
    ) -> tuple[Column, list[Column]]:
        """Each sample's mean, and the covariates that are left because they describe samples and not rows."""
        varying = [column for column in covariates if self.holds(column) and self._varies(column)]
        constant = [self.by_sample(column) for column in covariates if column not in varying]
        varying = [replace(each, categorical=True) if _numbers_trials(each, linear) else each for each in varying]
        lacking = [
            trait.missing,
            *(each.missing for each in varying),
            *(each.missing[self._owners] for each in constant),
        ]
        rows = np.flatnonzero(~np.any(lacking, axis=0))
        ledger.require("samples", len(rows), 2, trait.origin)
        owners, values = self._owners[rows], trait.numbers()[rows]
        if (terms := build_design(varying, rows, ledger).to_numpy()).size:
            # The other covariates are fitted too, so that their effects are not put down to these.
            design = np.column_stack([terms, build_design(constant, owners, Ledger()).to_numpy()])
            design -= design.mean(axis=0)
            effects = np.linalg.lstsq(design, values - values.mean())[0]
            values = values - design[:, : terms.shape[1]] @ effects[: terms.shape[1]]
        counts = np.bincount(owners, minlength=len(self._absent))
        means = np.bincount(owners, values, len(counts)) / np.where(counts, counts, np.nan)
        removed = f", after removing {some(column.name for column in varying)}" if varying else ""
        ledger.notes.append(
            f"The trait is the mean of {counts[counts > 0].min()} to {counted(int(counts.max()), 'row')} "
            f"for each sample{removed}."
        )
        mean = Column(trait.name, trait.origin, means, absent=self._absent, declared_codes=(NO_MORE_CODES,))
        return mean, constant
