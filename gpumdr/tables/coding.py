"""The trait as tables count it, and a batch of tables."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats


@dataclass(frozen=True, eq=False)
class Coding:
    """The trait as tables count it. A permutation moves a sample's category, part and value together."""

    category: NDArray[np.integer]
    """[sample]: such as 0 for a control and 1 for a case. All 0 for a plain continuous trait."""
    n_categories: int
    values: Floats | None = None
    """[sample]: summed within each cell, part and category. Centre them, to keep sums of squares precise."""
    part: NDArray[np.integer] | None = None
    """[sample]: its fold."""
    n_parts: int = 1
    n_held_out: int = 0
    """Training set t, for t below this, is every part but t. At 0, the whole sample is the only one."""

    @property
    def n_classes(self) -> int:
        return self.n_parts * self.n_categories

    @property
    def tallied(self) -> Floats | None:
        """[sample]: the one number whose sums, with the cells' sizes, make up a table. None if it takes more."""
        if self.n_parts == 1 and self.n_categories == (2 if self.values is None else 1):
            return self.category.astype(np.float64) if self.values is None else self.values
        return None

    @cached_property
    def classes(self) -> NDArray[np.int16]:
        """[sample]: part and category as one number, the category varying fastest."""
        part = 0 if self.part is None else self.part.astype(np.int16)
        return part * self.n_categories + self.category.astype(np.int16)


class Tables(NamedTuple):
    """A batch of contingency tables, each over its own complete cases.

    Cells run over the SNPs' levels (copies of the minor allele) in file order, the last SNP fastest.
    """

    order: int
    counts: Floats
    """[table, part, category, cell]"""
    sums: Floats | None = None
    """[table, part, category, cell], if the coding has values."""
    squares: Floats | None = None
    """[table, part, category]: the sum of squared values over all cells."""
