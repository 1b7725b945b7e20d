"""Where the top models lie: the genome against itself."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpumdr.reporting.figures.chromosomes import Genome
from gpumdr.reporting.figures.style import FAINT, MUTED, Plot, scatter_by_verdict, shortened
from gpumdr.results.tables import ResultTables

MOST_MODELS = 10_000
MOST_NAMES = 20
"""Without positions, the axes name the SNPs of the best models."""


def draw_map(result: ResultTables, order: int) -> Plot:
    pairs = _pairs(result.models_of(order).head(MOST_MODELS), order)
    figure = Plot(figsize=(4.8, 4.8), layout="constrained")
    axes = figure.subplots()
    placed = pairs[(pairs[["chr_a", "chr_b"]] != "0").all(axis=1) & (pairs[["pos_a", "pos_b"]] > 0).all(axis=1)]
    if 2 * len(placed) > len(pairs) and result.summary["chromosomes"]:
        shown, ends = placed, _by_position(axes, placed, result.summary["chromosomes"])
        if len(placed) < len(pairs):
            note = f"{len(pairs) - len(placed):,} of {len(pairs):,} pairs lack a position"
            axes.text(0.98, 0.02, note, transform=axes.transAxes, ha="right", fontsize=7, color=MUTED)
    else:
        shown, ends = _by_name(axes, pairs)
    axes.axline((0, 0), slope=1, color=FAINT, linewidth=0.8)
    axes.set_aspect("equal")
    axes.spines[:].set_visible(True)
    statistics = shown["statistic"].to_numpy(float)
    sizes = _areas(statistics, statistics)
    scatter_by_verdict(axes, ends.min(axis=1), ends.max(axis=1), shown["verdict"], sizes)
    for marks in axes.collections:
        marks.set_clip_on(False)  # a SNP at the very end of the genome keeps its whole mark
    # Both keys lie in the triangle below the diagonal, where no pair can.
    verdicts = axes.legend(loc="lower right", bbox_to_anchor=(0.98, 0.06), handletextpad=0.3)
    for handle in verdicts.legend_handles:
        handle.set_sizes([40])  # type: ignore[union-attr]
    axes.add_artist(verdicts)
    steps = np.unique(np.linspace(statistics.min(), statistics.max(), 3))
    look: dict = {"linestyle": "", "marker": "o", "markerfacecolor": "none", "color": MUTED}
    handles = [Line2D([], [], markersize=area**0.5, **look) for area in _areas(steps, statistics)]
    labels = [f"{step:,.0f}" if step >= 100 else f"{step:.3g}" for step in steps]
    axes.legend(handles, labels, title="Statistic", loc="lower right", bbox_to_anchor=(0.98, 0.27), labelspacing=0.8)
    return figure


def _areas(values: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    return 8 + 90 * (values - statistics.min()) / (np.ptp(statistics) or 1)


def _pairs(models: pd.DataFrame, order: int) -> pd.DataFrame:
    """A row for each pair of SNPs within each model, best first."""
    frames = []
    for a, b in combinations(range(1, order + 1), 2):
        names = {
            f"{fact}{place}": f"{fact}_{side}" for fact in ("snp", "chr", "pos") for side, place in (("a", a), ("b", b))
        }
        frames.append(models[["rank", "statistic", "verdict", *names]].rename(columns=names))
    return pd.concat(frames).sort_values("rank", kind="stable").drop_duplicates(list(names.values()))


def _by_position(axes: Axes, pairs: pd.DataFrame, chromosomes: list[dict]) -> np.ndarray:
    """Draw the chromosomes end to end, and return [pair, 2] coordinates."""
    placed = {
        each["name"]: (each["first"], each["last"]) for each in chromosomes if each["name"] != "0" and each["last"]
    }
    if len(placed) == 1:
        ((name, (first, last)),) = placed.items()
        margin = max(0.03 * (last - first), 1)
        limits, label = np.array([first - margin, last + margin]) / 1e6, f"Chromosome {shortened(name)} (Mb)"
        axes.set(xlim=limits, ylim=limits, xlabel=label, ylabel=label)
        return pairs[["pos_a", "pos_b"]].to_numpy(float) / 1e6
    genome = Genome(placed, 4.2)
    genome.label(axes.xaxis)
    genome.label(axes.yaxis)
    lines, end = genome.edges[1:-1], genome.edges[-1]
    axes.vlines(lines, lines, end, FAINT, linewidth=0.5)
    axes.hlines(lines, 0, lines, FAINT, linewidth=0.5)
    axes.set(xlim=(0, end), ylim=(0, end))
    return np.column_stack([genome.at(pairs[f"chr_{side}"], pairs[f"pos_{side}"]) for side in "ab"])


def _by_name(axes: Axes, pairs: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    names = pd.Index(pd.unique(pairs[["snp_a", "snp_b"]].to_numpy().ravel())[:MOST_NAMES])
    ends = np.column_stack([names.get_indexer(pairs[f"snp_{side}"]) for side in "ab"])
    labels, limits = [shortened(name) for name in names], (-0.7, len(names) - 0.3)
    axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=7)
    axes.set_yticks(range(len(names)), labels, fontsize=7)
    axes.set(xlim=limits, ylim=limits, xlabel="SNPs of the best models")
    axes.grid(color="#eceff1", linewidth=0.5)
    shown = ends.min(axis=1) >= 0
    return pairs[shown], ends[shown]
