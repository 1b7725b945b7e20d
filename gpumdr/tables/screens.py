"""The cheap upper bounds that a statistic can ask a backend to screen with."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from gpumdr.arrays import Floats
from gpumdr.tables.coding import Tables


class Bound(IntEnum):
    """The closed set of screens. `bounds.py` defines each."""

    PEARSON = 0
    """Two categories. Pearson's chi-square of the whole table."""
    T_RATIO = 1
    """One category with values. sqrt((N - 2) (SSB - main effect) / (SST - SSB))."""
    ACCURACY = 2
    """Two categories, weighted by their non-negative values if there are any. The best balanced accuracy."""
    DEVIANCE = 3
    """Two categories. The likelihood ratio G² of the whole table, less the main effect."""
    K2 = 4
    """Two categories. The log K2 score, less that of the table without SNPs."""


class MainEffect(IntEnum):
    """Which effect of a single SNP a bound may take off, because the statistic is adjusted for it."""

    NONE = 0
    DOSE = 1
    """T_RATIO only."""
    LEVELS = 2
    ALL_BUT_PRODUCT = 3
    """Pairs only. T_RATIO is then the t of the doses' product, and PEARSON keeps only the doses and their product."""


class Pooling(NamedTuple):
    """A cell of at least `min_cell` samples is H or L if its t test reaches `cell_alpha`."""

    min_cell: int
    cell_alpha: float


class Screen(NamedTuple):
    bound: Bound
    main_effect: MainEffect = MainEffect.NONE
    pooling: Pooling | None = None
    """T_RATIO only, where the statistic is the F of all H cells or of all L cells. A backend may ignore it."""
    exact: Callable[[Tables], Floats] | None = None
    """[table]: the statistic itself on the bound's scale, for a backend that has exact tables at hand."""
    one_cell: bool = False
    """PEARSON only, where the statistic is the chi-square of one cell against all others. A backend may ignore it."""
    logistic: bool = False
    """PEARSON only, where it is a score test beyond each SNP's levels in a logistic model. A backend may ignore it."""
