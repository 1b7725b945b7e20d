"""Figures of a power study. A method has one of Okabe and Ito's colours, and a shape besides."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from gpumdr.reporting.figures.style import FAINT, STYLE, Plot, shortened

_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^Dv<>PX*h"
_PANELS = {
    "power": {
        "power_1": "Power 1",
        "power_2": "Power 2",
        "power_3": "Power 3",
        "power_significant": "Planted model is a hit",
        "family_wise_error": "Family-wise error",
        "false_discovery_rate": "False discovery rate",
    },
    "time": {"seconds": "Seconds a study", "cpu_seconds": "CPU seconds a study"},
}

Styles = dict[str, dict]


def _conditions(frame: pd.DataFrame) -> pd.Series:
    names = frame["scenario"].map(lambda name: shortened(name, 60))
    return names.where(frame["noise"] == "none", names + " + " + frame["noise"])


def _styles(methods: Iterable[str]) -> Styles:
    looks = zip(methods, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    return {name: {"color": colour, "marker": marker, "markersize": 4} for name, colour, marker in looks}


def _dots(table: pd.DataFrame, titles: dict[str, str], styles: Styles, shares: bool) -> Figure:
    """A row for each condition, and a panel for each measure that has values."""
    titles = {column: title for column, title in titles.items() if table[column].notna().any()}
    first = ~table.duplicated(["scenario", "noise"])
    labels, lines = _conditions(table)[first], first.cumsum() - 1
    height = len(labels) * (0.12 + 0.04 * len(styles))
    figure = Plot((2.5 + 2 * len(titles), 1.2 + height), layout="constrained")
    panels = figure.subplots(1, max(1, len(titles)), sharey=True, squeeze=False)[0]
    for axes, (column, title) in zip(panels, titles.items(), strict=False):
        for place, (method, style) in enumerate(styles.items()):
            rows = table[table["method"] == method]
            heights = lines[rows.index] + 0.7 * ((place + 0.5) / len(styles) - 0.5)
            errors = rows.get(f"{column}_se")
            axes.errorbar(rows[column], heights, xerr=errors, linestyle="none", elinewidth=0.7, **style)
        axes.set_xlim((-0.05, 1.05) if shares else (0, 1.1 * table[column].max()))
        axes.set_title(title + (" ± standard error" if f"{column}_se" in table else ""), fontsize=9)
        axes.hlines(np.arange(len(labels) - 1) + 0.5, *axes.get_xlim(), color=FAINT, linewidth=0.5)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return figure


def _curves(axes: Axes, roc: pd.DataFrame, styles: Styles) -> None:
    for place, (method, style) in enumerate(styles.items()):
        rows = roc[roc["method"] == method]
        # Markers are staggered, so that curves which coincide all show.
        every = (25 * place // len(styles), 25)
        axes.plot(rows["false_positive_rate"], rows["sensitivity"], linewidth=1, markevery=every, **style)
    axes.set_title(_conditions(roc).iloc[0].replace(" + ", "\n+ "), fontsize=8, y=1)
    axes.set(ylim=(-0.05, 1.05), xticks=(0, 0.05, 0.1), yticks=(0, 0.5, 1))


def _roc(roc: pd.DataFrame, styles: Styles) -> Figure:
    groups = [group for _, group in roc.dropna().groupby(["scenario", "noise"], sort=False)]
    n_columns = min(4, max(1, len(groups)))
    n_rows = max(1, -(-len(groups) // n_columns))
    figure = Plot((1.5 + 2.4 * n_columns, 1 + 1.8 * n_rows), layout="constrained")
    for place, group in enumerate(groups, 1):
        _curves(figure.add_subplot(n_rows, n_columns, place), group, styles)
    figure.supxlabel("False positive rate" if groups else "Nothing was planted, so there is no curve")
    figure.supylabel("Sensitivity")
    return figure


def _comparison(table: pd.DataFrame) -> Figure:
    """A column for each condition and a row for each method, with power above and time below."""
    methods = list(table["method"].unique())
    groups = [group for _, group in table.groupby(["scenario", "noise"], sort=False)]
    n_columns = min(4, len(groups))
    n_bands = -(-len(groups) // n_columns)
    figure = Plot((1.6 + 2.1 * n_columns, 2 * n_bands * (0.8 + 0.19 * len(methods))), layout="constrained")
    grid = figure.subplots(2 * n_bands, n_columns, sharey=True, squeeze=False)
    pairs = [grid[2 * band : 2 * band + 2, column] for band in range(n_bands) for column in range(n_columns)]
    for group, (power, time) in itertools.zip_longest(groups, pairs):
        if group is None:
            power.set_visible(False)
            time.set_visible(False)
            continue
        rows = group["method"].map(methods.index)
        power.barh(rows, group["power_1"], xerr=group["power_1_se"], color=_COLOURS[2], error_kw={"linewidth": 0.7})
        power.plot(group["power_1"], rows, "|", color=_COLOURS[0])
        power.set(xlim=(-0.02, 1.02), xlabel="Power 1 ± standard error")
        power.set_title(_conditions(group).iloc[0].replace(" + ", "\n+ "), fontsize=9)
        time.plot(group["cpu_seconds"], rows, "o", color=_COLOURS[1], markersize=4)
        time.set(xscale="log", xlabel="CPU seconds a study")
        time.set_xlim(max(1e-4, table["cpu_seconds"].min() / 2), 2 * table["cpu_seconds"].max() + 1e-3)
        time.xaxis.set_major_locator(LogLocator(subs=(1, 3) if np.ptp(np.log10(time.get_xlim())) < 2.5 else (1,)))
        time.xaxis.set_major_formatter("{x:g}")
        time.xaxis.set_minor_formatter("")
        time.grid(color=FAINT, linewidth=0.5)
    grid[0, 0].set_yticks(range(len(methods)), map(shortened, methods))
    grid[0, 0].set_ylim(len(methods) - 0.5, -0.5)
    return figure


def draw(table: pd.DataFrame, roc: pd.DataFrame, name: str) -> Figure:
    styles = _styles(table["method"].unique())
    with matplotlib.rc_context(STYLE):
        if name == "comparison":
            return _comparison(table)
        figure = _roc(roc, styles) if name == "roc" else _dots(table, _PANELS[name], styles, name == "power")
        handles = [Line2D([], [], **style) for style in styles.values()]
        figure.legend(handles, map(shortened, styles), loc="outside upper center", ncols=min(4, len(styles)))
    return figure
