"""The classic MDR chart: a box for each cell, with its counts and its label."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from gpumdr.reporting.figures.style import FAINT, INK, MUTED, Plot, shortened
from gpumdr.results.tables import ResultTables

SHADES = {"H": "#f9d9b4", "L": "#c5e2f5", "O": "#f4f5f6"}
DARK, LIGHT = "#33404c", "#ffffff"
BOX_INCHES = 1.02
PANEL_GAP = (0.2, 0.75)


class _Boxes(NamedTuple):
    """The lower left corners of unit squares."""

    x: np.ndarray
    y: np.ndarray


def _meanings(result: ResultTables, order: int) -> dict[str, str]:
    """What the letters compare a cell with depends on the method, and a figure must say so without its page."""
    summary = result.summary
    method, reference = summary["method"]["name"], "the average"
    if method in ("mbmdr", "regression") and summary["orders"][str(order)]["tests_interaction"]:
        reference = "what the main effects predict"
    elif method == "rule":
        return {"H": "H: the rule's side of higher risk", "L": "L: its side of lower risk", "O": "O: no rule"}
    elif (labels := summary["options"].get("labels", "ratio")) != "ratio":
        return {"H": f"H: high by the {labels} rule", "L": f"L: low by the {labels} rule", "O": "O: neither"}
    elif method == "ordmdr":
        return {"H": "H: above the middle class", "L": "L: below the middle class", "O": "O: the middle class"}
    return {"H": f"H: above {reference}", "L": f"L: below {reference}", "O": "O: no evidence of either"}


def draw_cells(result: ResultTables, order: int, rank: int) -> Plot:
    """SNP 1 runs down a panel and SNP 2 across it. Further SNPs split the panels."""
    # A factor with two levels has no name for a third.
    genotypes = [f"genotype{place + 1}" for place in range(order)]
    cells = result.cells_of(rank, order).dropna(subset=genotypes).reset_index(drop=True)
    doses = cells[[f"dose{place + 1}" for place in range(order)]].to_numpy(int)
    sizes = np.maximum(np.append(doses.max(axis=0) + 1, [1, 1]), 3)
    panel = doses[:, 2:] @ np.cumprod([1, *sizes[2:]])[: max(order - 2, 0)]
    column, row = (doses[:, 1], doses[:, 0]) if order > 1 else (doses[:, 0], 0 * doses[:, 0])
    down, across = np.divmod(panel, sizes[2])
    boxes = _Boxes(column + across * (sizes[1] + PANEL_GAP[0]), -1.0 - row - down * (sizes[0] + PANEL_GAP[1]))

    left, right, bottom, top = -0.6 if order > 1 else 0, boxes.x.max() + 1.02, boxes.y.min() - 0.02, 0.5
    figure = Plot(figsize=(BOX_INCHES * (right - left), BOX_INCHES * (top - bottom)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    occupied = (cells["n"] > 0).to_numpy()
    shades = np.where(occupied, cells["label"].map(SHADES), "white")
    _rectangles(axes, boxes.x, boxes.y, 1, 1, facecolors=shades, edgecolors="#aeb6bd")
    for x, y, label, is_occupied in zip(*boxes, cells["label"], occupied, strict=True):
        if is_occupied:
            axes.text(x + 0.05, y + 0.95, label, va="top", weight="bold")
        else:
            axes.text(x + 0.5, y + 0.5, "empty", ha="center", va="center", size=8, color=MUTED)
    filled = _Boxes(boxes.x[occupied], boxes.y[occupied])
    draw_trait = _draw_means if "mean" in cells else _draw_counts
    bars = draw_trait(axes, filled, cells[occupied], result.summary["trait"]["name"])
    _name_genotypes(axes, cells, boxes, order)

    labels = [name for name in SHADES if name in set(cells["label"][occupied])]
    meanings = _meanings(result, order)
    shades_key = [Patch(facecolor=SHADES[name], edgecolor="#aeb6bd", label=meanings[name]) for name in labels]
    spacing = {"handlelength": 1.1, "columnspacing": 1.1, "handletextpad": 0.4, "borderaxespad": 0.3}
    title = "Letters are of the adjusted trait, bars as measured" if result.summary["trait"]["adjusted"] else None
    blanks = [Patch(visible=False, label=" ")] * (len(shades_key) - len(bars)) if order < 3 else []
    handles, n_columns = bars + blanks + shades_key, 5 if order > 2 else 2
    anchor = ((right / 2 - left) / (right - left), 0)
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=anchor, ncols=n_columns, title=title, **spacing)
    return figure


def _rectangles(axes: Axes, x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike, **look: Any) -> None:
    x, y, width, height = np.broadcast_arrays(*map(np.asarray, (x, y, width, height)))
    corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
    axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), linewidths=0.6, **look))


def _draw_counts(axes: Axes, boxes: _Boxes, cells: pd.DataFrame, trait: str) -> list[Patch]:
    if "cases" in cells:
        sides = {"cases": cells["cases"], "controls": cells["controls"]}
    else:
        sides = {"events": cells["events"], "censored": cells["n"] - cells["events"]}
    tallest = max(counts.max() for counts in sides.values())
    for counts, offset, colour in zip(sides.values(), (0.2, 0.56), (DARK, LIGHT), strict=True):
        heights = 0.68 * counts.to_numpy() / tallest
        _rectangles(axes, boxes.x + offset, boxes.y + 0.05, 0.26, heights, facecolors=colour, edgecolors=DARK)
        size = 8 if tallest < 10_000 else 6
        for x, y, count in zip(boxes.x + offset + 0.13, boxes.y + heights + 0.07, counts, strict=True):
            axes.text(x, y, str(count), ha="center", va="bottom", size=size)
    return [Patch(facecolor=c, edgecolor=DARK, label=name) for name, c in zip(sides, (DARK, LIGHT), strict=True)]


def _draw_means(axes: Axes, boxes: _Boxes, cells: pd.DataFrame, trait: str) -> list[Patch]:
    """Bars rise or fall from the overall mean."""
    overall = np.average(cells["mean"], weights=cells["n"])
    excess = cells["mean"].to_numpy() - overall
    largest = np.abs(excess).max() or 1
    _rectangles(axes, boxes.x + 0.35, boxes.y + 0.5, 0.3, 0.27 * excess / largest, facecolors=DARK)
    axes.hlines(boxes.y + 0.5, boxes.x + 0.15, boxes.x + 0.85, MUTED, linewidth=0.6)
    decimals = int(np.clip(2 - np.floor(np.log10(largest)), 0, 12))
    for x, y, mean, n in zip(*boxes, cells["mean"], cells["n"], strict=True):
        axes.text(x + 0.95, y + 0.95, f"{mean:.{decimals}f}", ha="right", va="top", size=8)
        axes.text(x + 0.95, y + 0.04, f"n = {n}", ha="right", va="bottom", size=7.5, color=MUTED)
    return [Patch(facecolor=DARK, label=f"mean {shortened(trait)}")]


def _name_genotypes(axes: Axes, cells: pd.DataFrame, boxes: _Boxes, order: int) -> None:
    ids = [shortened(cells[f"snp{place + 1}"][0]) for place in range(order)]
    across = min(order, 2)
    for x, y, cell in zip(*boxes, cells.to_dict("records"), strict=True):
        names = [shortened(cell[f"genotype{place + 1}"], 8) for place in range(order)]
        if order == 1 or cell["dose1"] == 0:
            axes.text(x + 0.5, y + 1.04, names[across - 1], ha="center", va="bottom", size=8)
            if cell[f"dose{across}"] == 1:
                axes.text(x + 0.5, y + 1.23, ids[across - 1], ha="center", va="bottom", weight="bold")
                if order > 2:
                    _name_panel(axes, x + 0.5, y + 1.48, ids[2:], names[2:])
        if order > 1 and x == 0:
            turned: dict = {"ha": "right", "va": "center", "rotation": 90}
            axes.text(-0.05, y + 0.5, names[0], size=8, **turned)
            if cell["dose1"] == 1:
                axes.text(-0.25, y + 0.5, ids[0], weight="bold", **turned)


def _name_panel(axes: Axes, x: float, y: float, ids: list[str], genotypes: list[str]) -> None:
    title = ", ".join(f"{name} = {genotype}" for name, genotype in zip(ids, genotypes, strict=True))
    box = {"facecolor": "white", "edgecolor": FAINT, "boxstyle": "round,pad=0.25"}
    axes.text(x, y, title, ha="center", va="bottom", size=10 - len(ids), color=INK, bbox=box)
