"""The table and the plot of pooled calibration records."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
from scipy.stats import binomtest

LEVEL = 0.05


def rates(records: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A row for each scenario and arm, with a 95% interval for the share of studies with a hit."""
    records = records.drop_duplicates(["scenario", "arm", "seed", "study"], keep="last")
    places = {name: place for place, name in enumerate(names)}
    records = records.sort_values("scenario", key=lambda scenarios: scenarios.map(places))
    groups = records.groupby(["scenario", "arm"], sort=False)
    table = groups.agg(
        studies=("hit", "size"), hits=("hit", "sum"), passed=("passed", "mean"), flagged=("flagged", "mean")
    )
    intervals = [binomtest(int(row.hits), int(row.studies)).proportion_ci() for row in table.itertuples()]
    return table.assign(rate=table["hits"] / table["studies"], **pd.DataFrame(intervals, table.index))


def markdown(table: pd.DataFrame) -> str:
    lines = ["| Scenario | Null studies | Pass MaxT | False hit (95% interval) | Planted studies | Found | Could be |"]
    lines.append("|---|" + "--:|" * 6)
    for name, arms in table.groupby("scenario", sort=False):
        arms, cells = arms.droplevel(0), [""] * 6
        if "null" in arms.index:
            row = arms.loc["null"]
            flagged = f"; {row.flagged:.0%} flagged" if row.flagged >= LEVEL else ""
            cells[:3] = (
                f"{row.studies:.0f}",
                f"{row.passed:.0%}",
                f"{row.rate:.1%} ({100 * row.low:.0f}-{row.high:.0%}){flagged}",
            )
        if "power" in arms.index:
            cells[3:5] = f"{arms.studies['power']:.0f}", f"{arms.rate['power']:.0%}"
        if "ideal" in arms.index:
            cells[5] = f"{arms.rate['ideal']:.0%}"
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def too_high(table: pd.DataFrame) -> list[str]:
    return [name for (name, arm), low in table["low"].items() if arm == "null" and low > LEVEL]


def plot(table: pd.DataFrame, file: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    names = list(table.index.unique("scenario"))
    figure = Figure((9, 1.2 + 0.21 * len(names)), layout="constrained")
    errors, power = figure.subplots(1, 2, sharey=True)
    styles = {"null": (errors, "#D55E00", "o"), "power": (power, "#0072B2", "o"), "ideal": (power, "black", "|")}
    for arm, rows in table.groupby("arm"):
        axes, colour, marker = styles[arm]
        places = [names.index(name) for name in rows.index.get_level_values("scenario")]
        if arm != "ideal":
            axes.hlines(places, rows["low"], rows["high"], colour, linewidth=1, alpha=0.5)
        axes.plot(rows["rate"], places, marker, color=colour, markersize=9 if arm == "ideal" else 4, clip_on=False)
    errors.axvline(LEVEL, color="black", linewidth=0.8, linestyle="--")
    errors.set_yticks(range(len(names)), [name.replace("`", "") for name in names], fontsize=8)
    errors.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), title="No pair: a false hit")
    power.set(xlim=(0, 1), title="A planted pair: found")
    figure.supxlabel("Share of studies, with 95% intervals. A black tick is the power without the fault.", fontsize=9)
    for axes in (errors, power):
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", linewidth=0.3, alpha=0.5)
    figure.savefig(file, dpi=110)
