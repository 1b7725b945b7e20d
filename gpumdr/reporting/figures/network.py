"""Which loci interact with which, among the confirmed findings."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, PathPatch
from matplotlib.path import Path

from gpumdr.reporting.figures.style import INK, MARKS, MUTED, Plot, shortened
from gpumdr.reporting.loci import Group, Locus, network_links
from gpumdr.results.tables import ResultTables

MOST_NODES = 16
MOST_LINKS = 40


def _fitting(groups: list[Group]) -> list[Group]:
    nodes: set[Locus] = set()
    for n_shown, group in enumerate(groups):
        nodes.update(group.loci)
        if len(nodes) > MOST_NODES or n_shown == MOST_LINKS:
            return groups[:n_shown]
    return groups


def draw_network(result: ResultTables, order: int) -> Plot:
    findings = network_links(result, order)
    if not (links := _fitting(findings)):
        figure = Plot(figsize=(4.9, 1))
        figure.text(0.5, 0.5, "No finding is confirmed, so there is no network.", ha="center", color=MUTED)
        return figure
    file_order = {chromosome["name"]: index for index, chromosome in enumerate(result.summary["chromosomes"])}
    loci = sorted(
        dict.fromkeys(locus for link in links for locus in link.loci),
        key=lambda locus: (file_order.get(locus.chromosome, len(file_order)), locus.first),
    )
    # Clockwise from just past the top, so that no two labels share the top or the bottom.
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(loci)) + 0.5) / (len(loci) + len(loci) % 2)
    points = dict(zip(loci, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    height = 0.25 + np.abs(np.sin(angles)).max()

    figure = Plot(figsize=(4.9, 0.9 + 2.6 * height))
    axes = figure.add_axes((0.0, 0.1, 1.0, 0.9), xlim=(-2.1, 2.1), ylim=(-height - 0.1, height + 0.1), aspect=1)
    axes.set_axis_off()
    statistics = np.array([link.best["statistic"] for link in links])
    widths = 1 + 2.5 * (statistics - statistics.min()) / (np.ptp(statistics) or 1)
    for link, width in reversed(list(zip(links, widths, strict=True))):
        _draw_link(axes, np.array([points[locus] for locus in dict.fromkeys(link.loci)]), width)
    axes.scatter(np.cos(angles), np.sin(angles), 36, INK, zorder=3)
    for locus, (x, y) in points.items():
        where, side = (1.08 * x + 0.03 * np.sign(x), 1.08 * y + 0.14 * y**9), "left" if x > 0 else "right"
        name_look: dict = {"va": "bottom" if locus.place else "center", "style": "italic" if locus.gene else "normal"}
        axes.text(*where, shortened(locus.name), ha=side, size=8.5, **name_look)
        axes.text(*where, shortened(locus.place, 30), ha=side, va="top", size=7, color=MUTED)
    key = {f"{statistics[at]:.4g}": widths[at] for at in (statistics.argmin(), statistics.argmax())}
    handles = [Line2D([], [], color=MARKS["significant"].colour, linewidth=width) for width in key.values()]
    shown = f" of the strongest {len(links)} of {len(findings):,}" if len(links) < len(findings) else ""
    figure.legend(handles, list(key), title=f"Statistic{shown}", loc="lower center", ncols=2)
    return figure


def _draw_link(axes: Axes, ends: np.ndarray, width: float) -> None:
    """A loop within one locus, an arc between two, or a star among more."""
    mark = MARKS["significant"]
    look: dict = {"edgecolor": mark.colour, "linestyle": mark.line, "linewidth": width, "fill": False}
    if len(ends) == 1:
        axes.add_patch(Circle(tuple(0.9 * ends[0]), 0.1, **look))
    elif len(ends) == 2:
        bend = ends.mean(axis=0) * 0.3
        axes.add_patch(PathPatch(Path([ends[0], bend, ends[1]], [Path.MOVETO, *[Path.CURVE3] * 2]), **look))
    else:
        hub = ends.mean(axis=0) * 0.75
        spokes = [point for end in ends for point in (hub, end)]
        axes.add_patch(PathPatch(Path(spokes, [Path.MOVETO, Path.LINETO] * len(ends)), **look))
        axes.plot(*hub, "D", color=mark.colour, markersize=5)
