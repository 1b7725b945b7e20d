"""Effects with their intervals, a row each: for a replication's models, and for the cohorts of a meta-analysis."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from gpumdr.reporting.figures.style import INK, MARKS, MUTED, Plot, scatter_by_verdict, shortened
from gpumdr.reporting.loci import Row, rows_of, snp_ids

Z = 1.959964
ROW_INCHES = 0.24


def _rows(names: list[str], beside: list[str], label: str, null: float) -> tuple[Plot, Axes]:
    """Names on the left, and figures on the right."""
    width = 3.6 + 0.062 * (max(map(len, names)) + max(map(len, beside)))
    figure = Plot(figsize=(width, 1.1 + ROW_INCHES * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"{label} (95% CI)")
    axes.set_yticks(range(len(names)), names)
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(names)), beside, color=MUTED)
    for side, spine in ((axes, "left"), (right, "right")):
        side.tick_params("y", length=0)
        side.spines[spine].set_visible(False)
    axes.axvline(null, color=MUTED, linewidth=0.7)
    return figure, axes


def _interval(value: float, low: float, high: float) -> str:
    """To two significant digits of the distance to the nearer limit."""
    if not (np.isfinite([value, low, high]).all() and high > value > low):
        return "not estimated"
    form = f".{int(np.clip(1 - np.floor(np.log10(min(high - value, value - low))), 0, 12))}f" if high < 1e9 else ".3g"
    return f"{value:{form}} ({low:{form}} to {high:{form}})".replace("-", "−")


def draw_effects(models: pd.DataFrame, effects: np.ndarray, label: str, ratios: bool) -> Plot:
    """`effects` is [estimate, low and high; model]."""
    names = [" × ".join(map(shortened, snp_ids(model))) for model in rows_of(models)]
    figure, axes = _rows(names, [_interval(*effect) for effect in effects.T], label, float(ratios))
    if ratios:
        axes.set_xscale("log")
    places = np.arange(len(models))
    axes.hlines(places, effects[1], effects[2], MUTED, linewidth=0.9)
    scatter_by_verdict(axes, effects[0], places, models["verdict"], 34)
    if ratios:
        span = np.divide(*axes.get_xlim()[::-1])
        steps = (1,) if span > 300 else (1, 2, 5) if span > 6 else (1, 1.25, 1.5, 2, 3, 4, 5, 6, 8)
        axes.xaxis.set(major_locator=LogLocator(subs=steps), major_formatter=StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def draw_cohorts(pair: Row, cohorts: list[str], label: str) -> Plot:
    """The classic forest plot. A square's area is its cohort's weight, and the diamond spans the combined interval."""
    starts = [f"study{number + 1}_" for number in range(len(cohorts))] + [""]
    beta, se = np.array([[pair[f"{start}{name}"] for start in starts] for name in ("beta", "se")], float)
    low, high, last = beta - Z * se, beta + Z * se, len(cohorts)
    names = [*map(shortened, cohorts), "Combined"]
    figure, axes = _rows(names, list(map(_interval, beta, low, high)), label, 0)
    axes.hlines(range(last), low[:last], high[:last], INK, linewidth=0.9)
    axes.scatter(beta[:last], range(last), 8 + 110 * np.nan_to_num((se[last] / se[:last]) ** 2), INK, marker="s")
    corners = [low[last], beta[last], high[last], beta[last]], last + np.array([0, 0.3, 0, -0.3])
    axes.fill(*corners, color=MARKS[pair["verdict"]].colour, linewidth=0)
    axes.set_title(f"{' × '.join(map(shortened, snp_ids(pair)))}, I² = {pair['i2']:.0%}")
    return figure
