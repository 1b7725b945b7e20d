"""What a method of the MDR family is: it classifies the cells in one set of samples, and judges them in another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Generic

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.folds import Sets, Sizes
from gpumdr.tables.samples import Samples
from gpumdr.tables.screens import Screen
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


class AnyClassifier(ABC, Generic[Sets]):
    """It knows nothing of folds: `CrossValidated` wraps it into a `Statistic`, whose attributes these mirror.

    It sees several sets of samples at once, and its results are [entry, set].
    """

    title: str
    citation: str
    traits: ClassVar[tuple[str, ...]]
    defaults: ClassVar[dict[str, object]] = {
        "folds": 10,
        "three_way_split": False,
        "consistency_top": 10,
        "missing_level": False,
        "test": "training",
    }

    coding: Coding
    """Without parts."""

    @abstractmethod
    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None: ...

    @abstractmethod
    def judge(self, training: Sets, tested: Sets) -> Floats:
        """The statistic in `tested` of the classification that `training` gives."""

    @abstractmethod
    def label(self, whole: Sets) -> NDArray[np.str_]:
        """[entry, 1, cell]: H, L or O."""

    def qualities(self, training: Sets, tested: Sets) -> dict[str, Floats]:
        """What to report about a classification, by name. `deciding` must be among them."""
        return {self.deciding: self.judge(training, tested)}

    @property
    def deciding(self) -> str:
        """The quality that chooses the final model."""
        return "statistic"

    def extend(self, description: Description, tables: Sets) -> None:
        """Add columns of its own."""
        return

    def screen(self, order: int) -> Screen | None:
        return None

    def to_bound(self, statistics: Floats, sizes: Sizes) -> Floats:
        return statistics


class Classifier(AnyClassifier[Tables]):
    """Its tables have one part for each set."""


class SampleClassifier(AnyClassifier[Samples]):
    """It needs each sample's cell, and is never screened. The two sides of `judge` share their cells and parts."""

    @staticmethod
    def require_fixed_terms(study: Study, null: NullModel, options: MethodOptions) -> None:
        """For a measure that reads the trait itself, and so would miss what the null model did to the scores."""
        if null.transform != "none":
            raise InputError(f"--measure {options.measure} reads the trait itself. Drop --transform.")
        if null.adjusted and (kind := null.facts(study)["kind"]) != "glm":
            raise InputError(
                f"--measure {options.measure} reads the trait itself, so it cannot use the {kind} null model that the "
                "options or the data call for. Choose another measure, or --null-model glm for unrelated samples."
            )
