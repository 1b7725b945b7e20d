"""Each trait's best model, against the levels for one trait and for all."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gpumdr.reporting.figures.style import FAINT, INK, MUTED, Plot, scatter_by_verdict, shortened


def draw_traits(table: pd.DataFrame, alpha: float) -> Plot:
    figure = Plot(figsize=(5.5, 1.3 + 0.22 * len(table)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(table))
    heights = -np.log10(table["p_adjusted"].to_numpy(float))
    axes.hlines(places, 0, heights, FAINT, linewidth=0.8)
    scatter_by_verdict(axes, heights, places, table["verdict"], 40)
    axes.axvline(-np.log10(alpha), color=MUTED, linestyle=":", linewidth=0.9, label="level for one trait")
    axes.axvline(-np.log10(alpha / len(table)), color=INK, linestyle="--", linewidth=0.9, label="level for all traits")
    axes.set_yticks(places, [shortened(trait) for trait in table["trait"]])
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel="−log₁₀ adjusted p of the best model")
    figure.legend(loc="outside lower center", ncols=3)
    return figure
