"""What a method of the MDR family is: it classifies the cells in one set of samples, and judges them in another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.screens import Screen
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study
    from gpumdr.tables.folds import Sizes


class Classifier(ABC):
    """It knows nothing of folds: `CrossValidated` wraps it into a `Statistic`, whose attributes these mirror.

    The tables that it sees have one part for each set of samples, and its results are [table, set].
    """

    title: str
    citation: str
    traits: ClassVar[tuple[str, ...]]
    defaults: ClassVar[dict[str, object]] = {"folds": 10, "three_way_split": False, "consistency_top": 10}

    coding: Coding
    """Without parts."""

    @abstractmethod
    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None: ...

    @abstractmethod
    def judge(self, training: Tables, tested: Tables) -> Floats:
        """The statistic in `tested` of the classification that `training` gives."""

    @abstractmethod
    def label(self, whole: Tables) -> NDArray[np.str_]:
        """H, L or O for each cell."""

    def qualities(self, training: Tables, tested: Tables) -> dict[str, Floats]:
        """What to report about a classification, by name. `deciding` must be among them."""
        return {self.deciding: self.judge(training, tested)}

    @property
    def deciding(self) -> str:
        """The quality that chooses the final model."""
        return "statistic"

    def extend(self, description: Description, tables: Tables) -> None:
        """Add columns of its own."""
        return

    def screen(self, order: int) -> Screen | None:
        return None

    def to_bound(self, statistics: Floats, sizes: Sizes) -> Floats:
        return statistics
