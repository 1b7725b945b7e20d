"""The interaction plot: the trait in each cell, with its interval. Lines that are not parallel are the interaction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import gammaincinv, ndtri, stdtrit

from gpumdr.arrays import Floats
from gpumdr.reporting.figures.style import SERIES, Plot, shortened
from gpumdr.reporting.loci import Row, rows_of
from gpumdr.results.tables import ResultTables

UPPER = 0.975
FEWEST_TO_FIT = 5
"""A smaller cell's interval may run off the axis, rather than flatten all the others."""
_MARKERS, _LINES = "os^Dv<>PX*phd8H", ("-", "--", ":")


class Estimates(NamedTuple):
    """[cell] each, and NaN where a cell is empty or the result lacks what an interval needs."""

    label: str
    value: Floats
    low: Floats
    high: Floats


def _shares(label: str, count: Floats, n: Floats) -> Estimates:
    """Wilson's intervals."""
    z2 = ndtri(UPPER) ** 2
    centre, half = (count + z2 / 2) / (n + z2), np.sqrt(z2 * (count * (n - count) / n + z2 / 4)) / (n + z2)
    return Estimates(label, count / n, centre - half, centre + half)


def _means(label: str, cells: pd.DataFrame, prefix: str, n: Floats) -> Estimates:
    mean = cells[f"{prefix}mean"].to_numpy(float)
    sd = cells[f"{prefix}sd"].to_numpy(float) if f"{prefix}sd" in cells else np.nan
    half = stdtrit(n - 1, UPPER) * sd / np.sqrt(n)
    return Estimates(label, mean, mean - half, mean + half)


def _rates(events: Floats, time: Floats) -> Estimates:
    """Garwood's exact Poisson intervals."""
    low = np.where(events > 0, gammaincinv(events, 1 - UPPER), 0)
    return Estimates("Events per unit of time", events / time, low / time, gammaincinv(events + 1, UPPER) / time)


def estimates(cells: pd.DataFrame, trait: str, adjusted: bool = False) -> Estimates:
    n = cells["n"].where(cells["n"] > 0).to_numpy(float)
    if adjusted:
        return _means("Mean of the scanned values", cells, "adjusted_", n)
    if "cases" in cells:
        return _shares("Share of cases", cells["cases"].to_numpy(float), n)
    if "follow_up" in cells:
        time = cells["follow_up"].where(cells["follow_up"] > 0)
        return _rates(cells["events"].to_numpy(float), time.to_numpy(float))
    if "events" in cells:
        return _shares("Share with an event", cells["events"].to_numpy(float), n)
    return _means(f"Mean {shortened(trait)}", cells, "", n)


def snp_title(model: Row, place: int) -> str:
    gene = model.get(f"gene{place}")
    return shortened(model[f"snp{place}"]) + (f" ({shortened(gene, 14)})" if gene else "")


def draw_interaction(result: ResultTables, order: int, rank: int) -> Plot:
    """SNP 1 runs along the axis, SNP 2 makes the lines, and further SNPs split the panels."""
    models = result.models_of(order)
    (model,) = rows_of(models[models["rank"] == rank])
    # A factor with two levels has no name for a third.
    genotypes = [f"genotype{place + 1}" for place in range(order)]
    cells, trait = result.cells_of(rank, order).dropna(subset=genotypes), result.summary["trait"]["name"]
    if order > 2:
        splits = [its for _, its in cells.groupby([f"dose{place}" for place in range(order, 2, -1)])]
        panels = [(_panel_title(model, its, order), its, estimates(its, trait)) for its in splits]
    elif "adjusted_mean" in cells:
        titles = {False: "As measured", True: "After adjustment"}
        panels = [(title, cells, estimates(cells, trait, adjusted)) for adjusted, title in titles.items()]
    else:
        panels = [("", cells, estimates(cells, trait))]

    n_columns = min(len(panels), cells["dose3"].nunique() if order > 2 else 2)
    n_rows, shared = len(panels) // n_columns, order > 2
    figure = Plot(figsize=(0.9 + 2.7 * n_columns, 0.8 + 2.6 * n_rows), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, sharey=shared, squeeze=False).ravel()
    for index, (axes, (title, its, estimated)) in enumerate(zip(grid, panels, strict=True)):
        _draw_panel(axes, its, estimated, order)
        axes.set_title(title)
        axes.set_xlabel(snp_title(model, 1))
        if not shared or index % n_columns == 0:
            axes.set_ylabel(estimated.label + (" (95% CI)" if np.isfinite(estimated.low).any() else ""))
        _fit_height(axes, *((cells, estimates(cells, trait)) if shared else (its, estimated)))
    if order > 1:
        key = grid[0].get_legend_handles_labels()
        figure.legend(*key, title=snp_title(model, 2), loc="outside upper center", ncols=3, handlelength=2.6)
    return figure


def _panel_title(model: Row, cells: pd.DataFrame, order: int) -> str:
    names = {place: shortened(cells[f"genotype{place}"].iloc[0], 8) for place in range(3, order + 1)}
    return "\n".join(f"{snp_title(model, place)} = {name}" for place, name in names.items())


def _draw_panel(axes: Axes, cells: pd.DataFrame, estimated: Estimates, order: int) -> None:
    across = cells["dose1"].to_numpy(int)
    series = cells["dose2"].to_numpy(int) if order > 1 else 0 * across
    for dose in np.unique(series):
        its = series == dose
        x = across[its] + min(0.07, 0.5 / max(series.max(), 1)) * (dose - series.max() / 2)
        label = shortened(cells["genotype2"][its].iloc[0], 8) if order > 1 else ""
        colour, marker, line = SERIES[dose % 3], _MARKERS[dose], _LINES[(dose + dose // 3) % 3]
        look: dict = {"color": colour, "marker": marker, "linestyle": line, "markersize": 4.5}
        # Matplotlib leaves a label that starts with an underscore out of the key.
        axes.plot(x, estimated.value[its], linewidth=1.2, label=f" {label}", clip_on=False, **look)
        axes.vlines(x, estimated.low[its], estimated.high[its], colour, linewidth=0.9)
    names = dict(zip(across, cells["genotype1"], strict=True))
    axes.set_xticks(list(names), [shortened(name, 8) for name in names.values()])
    axes.set_xlim(-0.35, across.max() + 0.35)


def _fit_height(axes: Axes, cells: pd.DataFrame, estimated: Estimates) -> None:
    large = cells["n"].to_numpy() >= FEWEST_TO_FIT
    shown = np.concatenate([estimated.value, estimated.low[large], estimated.high[large]])
    if len(shown := shown[np.isfinite(shown)]) and (margin := 0.06 * np.ptp(shown)):
        axes.set_ylim(shown.min() - margin, shown.max() + margin)
