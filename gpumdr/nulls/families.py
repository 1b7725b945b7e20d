"""Pedigree-based GMDR: the model is fitted to the children, and a pseudo-control scores minus its child's residual.

Lou XY et al. (2008). A combinatorial approach to detecting gene-gene and gene-environment interactions in family
studies. American Journal of Human Genetics 83:457.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.study.model import Study, Trait

Model = TypeVar("Model", bound=Any)
"""A `NullModel`, whose module imports this one."""


def children(study: Study) -> Study:
    """Their traits and covariates. The model of a matched study must not look at genotypes, which the coins swap."""
    trait = study.trait
    return replace(
        study,
        samples=study.samples[::2].reset_index(drop=True),
        trait=replace(trait, outcome=trait.outcome[::2], event=None if trait.event is None else trait.event[::2]),
        covariates=study.covariates[::2].reset_index(drop=True),
    )


def with_pseudo_controls(model: Model) -> Model:
    residuals = model.scores - model.scores.mean()
    return replace(
        model,
        scores=np.column_stack([residuals, -residuals]).ravel(),
        kind="continuous",
        adjusted=True,
        notes=[*model.notes, "Each child scores its residual, and its pseudo-control the negative of that."],
    )


def with_scores_as_trait(study: Study, scores: Floats) -> Study:
    """A pseudo-control has no trait of its own, so cell means, effect sizes and rechecks use the scores."""
    coding = f"scores of a {study.trait.kind} trait, negated for pseudo-controls; {study.trait.coding}"
    return replace(study, trait=Trait(study.trait.name, "continuous", scores, coding=coding))
