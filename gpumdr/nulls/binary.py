"""When a binary trait is better scanned as it is than as residuals.

Residuals of rare cases have a long tail that raises the threshold, and main effects add in them on the risk scale.
"""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.nulls.fits import fit_logistic
from gpumdr.study.model import Study
from gpumdr.study.single_snps import trend_chi_squares

MOST_EXPLAINED, MOST_EXPLAINED_IF_RARE, RARE = 0.1, 0.3, 0.15
"""Shares of the variance. A scan that leaves the covariates in loses that share of its signal."""
MOST_LENT = 6.0
"""The chi-square that the covariates may lend to a SNP."""
CERTAIN, MOST_CERTAIN = 0.02, 0.2
"""A risk is certain if it is this many times as close to 0 or 1 as the study's; and the share of such samples."""


def explained_share(status: Floats, residuals: Floats) -> float:
    return max(0.0, float(1 - residuals.var() / status.var()))


def covariates_can_wait(study: Study, residuals: Floats) -> bool:
    """Whether they explain little and are unrelated to every SNP, so that the recheck is soon enough for them."""
    status = study.trait.outcome
    share, rare = explained_share(status, residuals), abs(status.mean() - 0.5) > 0.5 - RARE
    if share > (MOST_EXPLAINED_IF_RARE if rare else MOST_EXPLAINED):
        return False
    if share * len(status) < MOST_LENT:
        return True
    return bool(share * trend_chi_squares(study.genotypes, status - residuals, True).max() < MOST_LENT)


def decide_the_trait(terms: Floats, status: Floats) -> bool:
    """Whether these main effects put many samples at a risk of 0 or 1, where the logit scale has no room left."""
    doubt = np.abs(fit_logistic(terms, status).residuals)
    return bool(np.mean(doubt < CERTAIN * min(status.mean(), 1 - status.mean())) > MOST_CERTAIN)
