"""The QQ plot: the pairs' statistics against those of permuted traits."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from gpumdr.reporting.figures.style import INK, MUTED, Plot, scatter_by_verdict
from gpumdr.results.tables import ResultTables

TRUSTED_RANK = 3
"""Of the sample's order statistics. Higher ones are too noisy to extend a curve from."""
LINEAR_UP_TO = 2.5
"""Times the largest expected statistic. Stronger hits would flatten the rest, so the axis turns logarithmic."""


def null_curves(result: ResultTables, shares: np.ndarray) -> pd.DataFrame:
    """The `expected`, `low` and `high` statistic that these shares of all pairs exceed by chance.

    The sample of pairs gives the body, and the permutations' maxima the far end. Between them the tail is taken
    as exponential.
    """
    sample, n_pairs = result.summary["pair_quantiles"], result.summary["orders"]["2"]["combinations"]
    known = pd.DataFrame({name: sample[name] for name in ("expected", "low", "high")})
    known.index = (np.array(sample["ranks"]) - 0.5) / sample["pairs"]
    if len(maxima := result.for_order("permutation_maxima", 2)):
        known = known[np.array(sample["ranks"]) >= TRUSTED_RANK]
        known.loc[0.5 / n_pairs] = np.maximum(np.quantile(maxima, [0.5, 0.1, 0.9]), known.max())
    known = known.sort_index()
    return pd.DataFrame({name: np.interp(np.log(shares), np.log(known.index), known[name]) for name in known})


def draw_quantiles(result: ResultTables, order: int) -> Plot:
    sample, n_pairs = result.summary["pair_quantiles"], result.summary["orders"]["2"]["combinations"]
    models = result.models_of(2).sort_values("statistic", ascending=False, kind="stable")
    exact = (np.arange(len(models)) + 0.5) / n_pairs
    sampled = (np.array(sample["ranks"]) - 0.5) / sample["pairs"]
    observed = np.array(sample["observed"])
    rest = (sampled > exact[-1]) & (observed <= models["statistic"].min())
    band = null_curves(result, np.geomspace(exact[0], 1, 200))

    figure = Plot(figsize=(4.4, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(band["expected"], band["low"], band["high"], color="#e4e8eb", lw=0, label="80% of permutations")
    axes.plot(band["expected"], band["expected"], color=INK, linewidth=0.8)
    if rest.any():
        look: dict = {"facecolors": "white", "edgecolors": MUTED, "linewidths": 0.7, "zorder": 3}
        expected = null_curves(result, sampled[rest])["expected"]
        axes.scatter(expected, observed[rest], 12, label=f"{sample['pairs']:,} random pairs", **look)
    scatter_by_verdict(axes, null_curves(result, exact)["expected"], models["statistic"], models["verdict"], 26)
    title, scale = result.summary["method"]["title"], " statistic"
    if 0 < (knee := band["high"].max()) < models["statistic"].max() / LINEAR_UP_TO and band["low"].min() >= 0:
        _bend(axes, knee, models["statistic"].max())
        scale = " (logarithmic above the dotted line)"
    axes.set(xlabel=f"Expected {title} statistic, by permutation", ylabel=f"Observed{scale}")
    figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2, handletextpad=0.4)
    return figure


def _bend(axes: Axes, knee: float, highest: float) -> None:
    """Linear up to the knee, which takes half of the axis, and logarithmic above it."""
    axes.set_yscale("symlog", linthresh=knee, linscale=np.log10(highest / knee))
    axes.axhline(knee, color=MUTED, linestyle=":", linewidth=0.7)
    axes.set_ylim(0, highest * (highest / knee) ** 0.08)
    below = [tick for tick in MaxNLocator(4).tick_values(0, knee) if tick <= knee]
    above = LogLocator(subs=(1, 2, 5) if highest < 100 * knee else (1,)).tick_values(knee, highest)
    ticks = below + [tick for tick in above if 1.25 * knee < tick <= axes.get_ylim()[1]]
    axes.set_yticks(ticks, [f"{tick:,g}" for tick in ticks])
    axes.set_yticks([], minor=True)
