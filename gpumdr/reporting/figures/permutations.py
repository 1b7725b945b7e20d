"""The top statistics, against what chance alone reaches."""

from __future__ import annotations

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from gpumdr.reporting.figures.style import INK, Plot, scatter_by_verdict
from gpumdr.results.tables import ResultTables


def draw_permutations(result: ResultTables, order: int) -> Plot:
    models = result.models_of(order)
    maxima = np.array(result.for_order("permutation_maxima", order) or [], float)
    threshold = result.for_order("threshold", order)
    figure = Plot(figsize=(4.4, 4.4), layout="constrained")
    heights = [2, 3] if len(maxima) else [1]
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    above, below = panels[0], panels[-1]

    # A strong hit would squeeze the permutations into one bar.
    shown = np.concatenate([maxima, models["statistic"]])
    logarithmic = len(maxima) and maxima.min() > 0 and shown.max() > 5 * np.median(maxima)
    if logarithmic:
        below.set_xscale("log")
        _plain_log_ticks(below.xaxis, (1, 2, 5) if shown.max() < 100 * maxima.min() else (1,))
        below.set_xlim(max(shown.min(), maxima.min() / 4) / 1.1, shown.max() * 1.2)
    if len(maxima):
        bins = np.exp(np.histogram_bin_edges(np.log(maxima), 25)) if logarithmic else 25
        above.hist(maxima, bins, color="#b4bcc3")
        above.set_title(f"Best statistic in each of {len(maxima):,} permutations")
        above.set_ylabel("Permutations")
        above.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    if threshold is not None:
        above.axvline(threshold, color=INK, linestyle="--", linewidth=0.9)
        below.axvline(threshold, color=INK, linestyle="--", linewidth=0.9, label=f"threshold {threshold:.4g}")

    scatter_by_verdict(below, models["statistic"], models["rank"], models["verdict"], 26)
    below.set_title("Top models in the real data")
    below.set(yscale="log", ylim=(max(len(models), 5) * 1.3, 0.75), ylabel="Rank")
    below.set_xlabel(f"{result.summary['method']['title']} statistic")
    _plain_log_ticks(below.yaxis, (1,) if len(models) > 100 else (1, 2, 5))
    figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2, handletextpad=0.4)
    return figure


def _plain_log_ticks(axis: Axis, steps: tuple[int, ...]) -> None:
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())
