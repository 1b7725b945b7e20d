"""Chromosomes laid end to end along an axis, each with room for its name."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from gpumdr.arrays import Floats
from gpumdr.reporting.figures.style import shortened

MOST_NAMED = 50
"""An assembly with more pieces shows its longest, and the rest side by side as "other"."""
NAME_INCHES = 0.15


class Genome:
    def __init__(self, extents: dict[str, tuple[float, float]], inches: float) -> None:
        """`extents` are each chromosome's first and last position, and `inches` is about the axis's length."""
        table = pd.DataFrame(extents, index=["first", "last"], dtype=float).T
        lengths = (table["last"] - table["first"]).clip(lower=1)
        lengths += 0.05 * lengths.mean() * min(1, MOST_NAMED / len(lengths))
        named = lengths.index.isin(lengths.nlargest(MOST_NAMED - (len(lengths) > MOST_NAMED)).index)
        rest = lengths[~named]
        self.names = [*lengths.index[named], *["other"] * bool(len(rest))]
        least_share = min(NAME_INCHES / inches, 1 / len(self.names))
        widths = _padded(np.array([*lengths[named], *[rest.sum()] * bool(len(rest))]), least_share)
        self.edges = np.concatenate([[0], widths.cumsum()])
        self.centres = (self.edges[:-1] + self.edges[1:]) / 2
        middles = pd.Series(self.centres[: named.sum()], lengths.index[named])
        if len(rest):
            middles = pd.concat([middles, self.centres[-1] - rest.sum() / 2 + rest.cumsum() - rest / 2])
        self._offsets = middles - (table["first"] + table["last"]) / 2
        self._inches_each = inches * widths.min() / widths.sum()

    def at(self, chromosomes: ArrayLike, positions: ArrayLike) -> Floats:
        return self._offsets[np.asarray(chromosomes)].to_numpy() + np.asarray(positions, float)

    def label(self, axis: Axis) -> None:
        names = [shortened(name, 8) for name in self.names]
        crowded = axis.axis_name == "x" and 0.055 * max(map(len, names)) > self._inches_each  # type: ignore[attr-defined]
        size = min(7, 72 * self._inches_each * 0.9)
        axis.set_ticks(self.centres, names, fontsize=size, rotation=90 if crowded else 0)
        axis.set_tick_params(length=0)
        axis.set_label_text("Chromosome")


def _padded(lengths: Floats, least_share: float) -> Floats:
    """Short chromosomes get blank margins, so that all keep one scale."""
    widths = lengths
    for _ in range(30):
        widths = np.maximum(lengths, least_share * widths.sum())
    return widths
