"""What the figures share. Colours are Okabe and Ito's, and a shape or a letter always repeats them."""

from __future__ import annotations

import io
from typing import Any, Literal, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

INK, MUTED, FAINT = "#1f2933", "#5f6b76", "#d5dade"

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a SNP named $\frac$ is text
    "text.usetex": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
    "svg.fonttype": "none",
    "svg.hashsalt": "gpumdr",
    "pdf.fonttype": 42,
}


class Mark(NamedTuple):
    label: str
    colour: str
    marker: str
    line: Literal["-", "--", "-.", ":"]


MARKS = {
    "significant": Mark("significant", "#D55E00", "o", "-"),
    "linked": Mark("linked", "#0072B2", "s", "--"),
    "unconfirmed": Mark("unconfirmed", "#CC79A7", "^", "-."),
    "not_significant": Mark("not significant", "#9aa3ab", ".", ":"),
    None: Mark("not tested", MUTED, ".", "-"),
}


class Plot(Figure):
    """Keeps its style whenever it is saved, and shows itself in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


def scatter_by_verdict(axes: Axes, x: ArrayLike, y: ArrayLike, verdicts: pd.Series, sizes: ArrayLike) -> None:
    """Stronger verdicts lie on top."""
    x, y, sizes = np.broadcast_arrays(np.asarray(x), np.asarray(y), np.asarray(sizes))
    for layer, (verdict, mark) in enumerate(MARKS.items()):
        chosen = (verdicts.isna() if verdict is None else verdicts == verdict).to_numpy()
        if chosen.any():
            axes.scatter(
                x[chosen],
                y[chosen],
                sizes[chosen],
                color=mark.colour,
                marker=mark.marker,
                label=mark.label,
                alpha=0.75,
                linewidths=0,
                zorder=10 - layer,
                rasterized=chosen.sum() > 500,
            )


def shortened(name: str, length: int = 24) -> str:
    return name if len(name) <= length + 6 else f"{name[: length // 2]}…{name[-(length // 2) :]}"
