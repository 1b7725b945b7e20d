"""What each reported model amounts to: its verdict, the reason, and its effect size."""

from __future__ import annotations

import logging

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.findings import Findings
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.linkage import CORRELATED, NEARBY, Linkage
from gpumdr.confirm.recheck import Rechecked, Rechecker
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.tables.statistic import Claim

ALWAYS_SIZED = 10
"""An effect size costs a regression, so only the first models get one whatever their p-values."""
DETAILED_HITS = 1000
"""Hits get an effect size and loci down to this rank. A recheck gives an effect size anyway."""
MANY_RECHECKS = 100


def judge(
    rechecker: Rechecker,
    found: Findings,
    labels: NDArray[np.str_],
    linkage: Linkage,
    alpha: float,
    claim: Claim,
) -> tuple[NDArray[np.object_], Columns]:
    """The verdicts, and the columns behind them. A method that claims an interaction is rechecked."""
    n_models = len(found.combinations)
    passed = found.passes(alpha)
    rechecked = passed & claim.interaction
    sized = np.arange(n_models) < np.where(passed, DETAILED_HITS, ALWAYS_SIZED)
    threshold = found.statistics[passed].min(initial=np.inf) if found.threshold is None else found.threshold
    if rechecked.sum() >= MANY_RECHECKS:
        logging.getLogger("gpumdr").info(f"Rechecking the {rechecked.sum():,} models that pass the correction.")

    recheck, effects = np.full(n_models, np.nan), np.full((n_models, 3), np.nan)
    cells, notes = np.full((2, n_models), None, object)
    with one_blas_thread():
        for model in np.flatnonzero(rechecked | sized):
            rows = found.combinations[model]
            examined: Rechecked = (
                rechecker.recheck(rows, labels[model], claim, found.statistics[model], threshold)
                if rechecked[model]
                else rechecker.effect(rows, labels[model], claim)
            )
            recheck[model], cells[model], effects[model], notes[model] = examined

    unconfirmed = recheck < threshold
    hits = passed & ~unconfirmed
    notes[hits & linkage.correlated] = f"Two of its SNPs are correlated (r2 > {CORRELATED})."
    notes[hits & linkage.nearby] = f"Two of its SNPs lie within {NEARBY / 1e6:g} Mb."
    verdicts = np.full(n_models, None if found.p_adjusted is None else "not_significant", object)
    verdicts[hits] = "significant"
    verdicts[hits & (linkage.correlated | linkage.nearby)] = "linked"
    verdicts[unconfirmed] = "unconfirmed"
    intervals = dict(zip(("effect", "effect_low", "effect_high"), effects.T, strict=True))
    return verdicts, {"recheck": recheck, "effect_cells": cells, **intervals, "note": notes}
