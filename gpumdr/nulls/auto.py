"""The null model that the data call for: what the recheck would blame is removed before the scan."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls.categories import with_categories
from gpumdr.nulls.choices import Choices
from gpumdr.nulls.duplicates import merge_duplicates
from gpumdr.nulls.family_shuffle import sibling_differences
from gpumdr.nulls.glm import Glm
from gpumdr.nulls.groups import Groups
from gpumdr.nulls.kinship import kernel_from
from gpumdr.nulls.model import ANY_USE, NullModel, Use
from gpumdr.nulls.panel import Panel
from gpumdr.nulls.regression import Polygenes, TraitRegression
from gpumdr.options.null_model import NullOptions
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.model import Study


@dataclass(frozen=True, eq=False)
class Auto(NullModel):
    always_polygenic: ClassVar[bool] = False

    outcome: Floats | None = None
    """[sample]: the trait with its outliers pulled in, if it has any."""
    unconditioned: Floats | None = None
    """[sample]: what single SNPs are tested against: exchangeable residuals, with the strong SNPs still in them."""
    ancestry: Floats | None = None
    """[sample, axis]"""
    curved: bool = False
    """The trait follows a curve in ancestry."""
    pair_inflation: float | None = None
    """Before any polygenic effect was removed."""
    inflated: Floats | None = None
    """[sample]: the model's residuals, if pairs are inflated even in them."""
    mixed: dict[str, Any] | None = None
    """The heritability, shrinkage, kinship (in words), source (of an exact kernel), and `shows_relatives`."""
    prediction: Floats | None = None
    """[sample]: the polygenic effect."""

    @classmethod
    def prepare(cls, study: Study, options: NullOptions, use: Use) -> tuple[Study, list[str]]:
        if study.matched:
            return study, []
        with one_blas_thread():
            study, categories = with_categories(study, options.covar_linear)
            study, duplicates = merge_duplicates(study, Panel.of(study)) if use.may_merge else (study, [])
        return study, categories + duplicates

    @classmethod
    def fit(cls, study: Study, options: NullOptions, use: Use = ANY_USE) -> Self:
        plain, forced = Glm.fit(study, options, use), cls.always_polygenic or options.kinship is not None
        if study.matched:
            if forced:
                raise InputError("Matched families need no polygenic model. Drop --null-model and --kinship.")
            return cls(**plain.values())
        if study.strata and study.strata.whole and use.takes_residuals and not forced:
            return cls(**sibling_differences(plain, study.strata.codes))
        if cls.always_polygenic:
            use = use._replace(takes_residuals=use.takes_residuals or not use.interaction)
        with one_blas_thread():
            return cls(**Choices(study, options, use, plain).make(forced, only_polygenes=cls.always_polygenic))

    def groups(self, study: Study, strata: str | None) -> Groups:
        """Relatives share nothing more once the polygenic effect is gone, unless pairs are still inflated."""
        removed = self.mixed and self.mixed["shows_relatives"] and self.adjusted and self.inflated is None
        free = removed and study.strata is None
        return Groups() if free else super().groups(study, strata)

    def regression(self, study: Study) -> TraitRegression:
        regression = super().regression(study)
        if self.outcome is not None:
            regression = replace(regression, values=self.outcome)
        if self.mixed is None:
            return regression
        assert self.prediction is not None
        kernel = kernel_from(study, self.mixed["source"])[0] if self.mixed["source"] else None
        whiten = kernel.whitener(self.mixed["heritability"]) if kernel else None
        return replace(regression, polygenes=Polygenes(whiten, self.prediction, self.mixed["shrinkage"]))

    def modifiers(self, study: Study) -> Floats:
        named = super().modifiers(study)
        return named if self.ancestry is None else np.hstack([named, self.ancestry])

    @property
    def modifiers_act(self) -> bool:
        return self.curved

    @property
    def marginal(self) -> Floats:
        return self.scores if self.unconditioned is None else self.unconditioned

    @property
    def unexplained_structure(self) -> Floats | None:
        return self.inflated

    def facts(self, study: Study) -> dict[str, Any]:
        facts = super().facts(study) | {"pair_inflation": self.pair_inflation}
        if self.mixed:
            facts |= {"kind": "polygenic"} | {name: self.mixed[name] for name in ("heritability", "kinship")}
        return facts


class Polygenic(Auto):
    """FAM-MDR (Cattaert et al. 2010): the named covariates and a polygenic effect, whatever the data say."""

    always_polygenic = True

    @classmethod
    def prepare(cls, study: Study, options: NullOptions, use: Use) -> tuple[Study, list[str]]:
        return study, []
