"""What a statistic is: a way to code the trait, a function of tables, a screen that bounds it, and a claim."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.screens import Screen

if TYPE_CHECKING:
    import pandas as pd

    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.genotypes import Genotypes
    from gpumdr.study.model import Study


class Tested(Enum):
    """What a model's statistic tests, and so what its recheck must."""

    HIGH_CELLS = auto()
    HIGH_OR_LOW_CELLS = auto()
    """Whichever set is stronger."""
    ALL_CELLS = auto()
    DOSE_PRODUCT = auto()


class Claim(NamedTuple):
    """What a hit would show."""

    null_hypothesis: str = "no joint association of the SNPs with the trait"
    interaction: bool = False
    """Main effects are adjusted away, so a hit is rechecked."""
    tested: Tested = Tested.HIGH_CELLS


@dataclass
class Description:
    """What a method says about its reported models, beyond the statistic."""

    labels: NDArray[np.str_]
    """[model, cell]: H, L or O."""
    columns: dict[str, NDArray] = field(default_factory=dict)
    """[model] each."""
    cell_columns: dict[str, NDArray] = field(default_factory=dict)
    """[model, cell] each."""

    @classmethod
    def join(cls, batches: list[Description]) -> Description:
        def joined(parts: list[dict[str, NDArray]]) -> dict[str, NDArray]:
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

        return cls(
            np.concatenate([batch.labels for batch in batches]).astype("U1"),
            joined([batch.columns for batch in batches]),
            joined([batch.cell_columns for batch in batches]),
        )


class Statistic(ABC):
    """One statistic, set up for one study. It is pickled for cluster workers, so it keeps no genotypes."""

    title: str
    citation: str
    traits: ClassVar[tuple[str, ...]]
    """The values of `NullModel.kind` that it takes."""
    defaults: ClassVar[dict[str, object]] = {}
    """The `MethodSettings` that it honours, by field name, with their defaults. Others are refused."""
    gamma_tail: ClassVar[bool] = False
    """Whether a gamma law is known to fit its upper tail."""

    coding: Coding
    testing_column: str = ""
    """The column of `describe` that says how well a model does in held-out samples, if there are any."""

    @abstractmethod
    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        """`options` has `defaults` filled in."""

    @abstractmethod
    def score(self, tables: Tables) -> Floats:
        """[table, 1 + coding.n_held_out]: the statistic, then its value in each training set.

        Values are finite, larger is stronger, and each depends on its own table alone, bit for bit, whatever
        the batch.
        """

    @abstractmethod
    def describe(self, tables: Tables) -> Description:
        """`tables` are counted with `description_coding`."""

    def describe_models(self, genotypes: Genotypes, combinations: Combinations) -> Description:
        """Under the observed trait."""
        return self.describe(observed_tables(genotypes, self.description_coding, combinations))

    @property
    def description_coding(self) -> Coding:
        """It may split the samples into more parts than the scan needs."""
        return self.coding

    def score_whole(self, tables: Tables) -> Floats:
        """[table]: the statistic without cross-validation, of tables that have one part."""
        return self.score(tables)[:, 0]

    def final_model(self, models: pd.DataFrame) -> int | None:
        """The position in `models` of the one model that validation chooses across orders, if it chooses.

        `models` has `order`, `statistic`, `rank`, the consistency columns and the method's own columns.
        """
        return None

    def screen(self, order: int) -> Screen | None:
        """The bound on this statistic, or None to score every table.

        With training sets, each set's bound limits its value, and their mean limits the statistic.
        """
        return None

    def to_bound(self, statistics: Floats) -> Floats:
        """The least bound that a table with this statistic can have.

        Non-decreasing, and defined at -inf. With training sets it must be convex, to hold for their means.
        """
        return statistics

    def claim(self, order: int) -> Claim:
        return Claim()
