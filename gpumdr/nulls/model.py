"""What a null model is. It is fitted once, and the scan, the recheck, shards and replication all share it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from gpumdr.arrays import Floats, Saved
from gpumdr.nulls.groups import Groups, permutation_groups
from gpumdr.nulls.regression import TraitRegression
from gpumdr.options.null_model import NULL_MODELS, NullOptions
from gpumdr.options.parsing import implementation
from gpumdr.study.model import Study


@dataclass(frozen=True, eq=False)
class NullModel(ABC):
    """Every field is an array or plain JSON, so that a subclass is saved with its run at no further cost."""

    scores: Floats
    """[sample]: what is scanned. The trait as measured, or what the model leaves of it."""
    kind: str
    """Of the scores: binary, ordinal or continuous. Residuals and ranks are continuous whatever the trait."""
    adjusted: bool = False
    """Whether the scores differ from the trait as measured."""
    transform: str = "none"
    notes: list[str] = field(default_factory=list)
    """What the user should know about the fit."""

    @classmethod
    @abstractmethod
    def fit(cls, study: Study, options: NullOptions) -> Self: ...

    def groups(self, study: Study, strata: str | None) -> Groups:
        """The samples whose scores are exchangeable under the model, unless the user names others."""
        return Groups() if strata == "none" else permutation_groups(study)

    def regression(self, study: Study) -> TraitRegression:
        """Tests a design against the trait as measured."""
        return TraitRegression.of(study.trait, self.transform)

    def covariates(self, study: Study) -> Floats:
        """[sample, term]: the model's fixed terms, which every tested design includes."""
        return study.covariates.to_numpy(float)

    def saved(self) -> Saved:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return Saved({name: value for name, value in values.items() if name not in arrays}, arrays)


def fit_null_model(study: Study, options: NullOptions, saved: Saved | None = None) -> NullModel:
    """`saved` must come from the same study and options."""
    model: type[NullModel] = implementation(NULL_MODELS, options.null_model)
    return model(**saved.facts, **saved.arrays) if saved else model.fit(study, options)  # type: ignore[arg-type]
