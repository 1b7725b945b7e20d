"""Where the top models lie: the genome against itself."""

from __future__ import annotations

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpumdr.reporting.figures.style import FAINT, MUTED, Plot, scatter_by_verdict, shortened
from gpumdr.results.tables import ResultTables

MOST_MODELS = 10_000
MOST_NAMES = 20
"""Without positions, the axes name the SNPs of the best models."""


def draw_map(result: ResultTables, order: int) -> Plot:
    pairs = _pairs(result.models_of(order).head(MOST_MODELS), order)
    figure = Plot(figsize=(4.4, 4.4), layout="constrained")
    axes = figure.subplots()
    placed = pairs[(pairs[["chr_a", "chr_b"]] != "0").all(axis=1) & (pairs[["pos_a", "pos_b"]] > 0).all(axis=1)]
    if 2 * len(placed) > len(pairs):
        shown, ends = placed, _by_position(axes, placed, result.summary["chromosomes"])
        if len(placed) < len(pairs):
            note = f"{len(pairs) - len(placed):,} of {len(pairs):,} pairs lack a position"
            axes.text(0.98, 0.02, note, transform=axes.transAxes, ha="right", fontsize=7, color=MUTED)
    else:
        shown, ends = _by_name(axes, pairs)
    axes.axline((0, 0), slope=1, color=FAINT, linewidth=0.8)
    axes.set_aspect("equal")
    axes.spines[:].set_visible(True)
    strength = shown["statistic"].to_numpy(float) - shown["statistic"].min()
    sizes = 12 + 70 * strength / (strength.max(initial=0) or 1)
    scatter_by_verdict(axes, ends.min(axis=1), ends.max(axis=1), shown["verdict"], sizes)
    legend = axes.legend(loc="lower right", borderaxespad=1.8, frameon=True, edgecolor=FAINT, framealpha=1)
    for handle in legend.legend_handles:
        handle.set_sizes([40])  # type: ignore[union-attr]
    return figure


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
    placed = [chromosome for chromosome in chromosomes if chromosome["name"] != "0" and chromosome["last"]]
    lengths = np.array([chromosome["last"] - chromosome["first"] for chromosome in placed], float)
    margin = max(lengths.mean() * 0.03, 1)
    edges = np.concatenate([[0], np.cumsum(lengths + 2 * margin)])
    offsets = {c["name"]: edge + margin - c["first"] for c, edge in zip(placed, edges, strict=False)}
    if len(placed) == 1:
        (only,) = placed
        limits, label = np.array([only["first"] - margin, only["last"] + margin]) / 1e6, only["name"]
        label = f"Chromosome {shortened(label)} (Mb)"
        axes.set(xlim=limits, ylim=limits, xlabel=label, ylabel=label)
        return pairs[["pos_a", "pos_b"]].to_numpy(float) / 1e6
    ticks: dict[float, str] = {}
    for chromosome, (start, end) in zip(placed, pairwise(edges), strict=True):
        centre, name = (start + end) / 2, shortened(chromosome["name"], 6)
        if not ticks or centre - next(reversed(ticks)) > edges[-1] * 0.022 * len(name):
            ticks[centre] = name
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=7)
        axis.set_label_text("Chromosome")
    axes.tick_params(length=0)
    lines = edges[1:-1][np.diff(edges)[1:] > edges[-1] / 200]
    axes.vlines(lines, lines, edges[-1], FAINT, linewidth=0.5)
    axes.hlines(lines, 0, lines, FAINT, linewidth=0.5)
    axes.set(xlim=(0, edges[-1]), ylim=(0, edges[-1]))
    return np.column_stack([pairs[f"chr_{s}"].map(offsets) + pairs[f"pos_{s}"].astype(float) for s in "ab"])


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
