"""What the figures share. Colours are Okabe and Ito's, and a shape or a letter always repeats them."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from numpy.typing import ArrayLike

from gpumdr.words import printable

INK, MUTED, FAINT = "#1f2933", "#5f6b76", "#d5dade"

SERIES = ("#0072B2", "#009E73", "#D55E00")

_WIDE_FONTS = ("Noto Sans", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "WenQuanYi Zen Hei")
"""Tried in turn for a letter that the main font lacks. Noto has a family for each script."""
_FALLBACKS = sorted({font.name for font in fontManager.ttflist if font.name.startswith(_WIDE_FONTS)})

STYLE: dict[Any, Any] = {
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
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
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "savefig.dpi": 300,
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
    "significant": Mark("significant", "#D55E00", "D", "-"),
    "linked": Mark("linked", "#0072B2", "s", "--"),
    "unconfirmed": Mark("unconfirmed", "#CC79A7", "^", "-."),
    "not_significant": Mark("not significant", "#9aa3ab", "o", ":"),
    "replicated": Mark("replicated", "#D55E00", "D", "-"),
    "not_replicated": Mark("not replicated", MUTED, "o", ":"),
    None: Mark("not tested", MUTED, "o", "-"),
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # An SVG keeps its text for the reader's fonts, so a letter that none here has is no loss.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


class Plot(Figure):
    """Keeps its style whenever it is saved, and shows itself in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        for text in self.findobj(Text) if _FALLBACKS else ():
            if not all(letter < "\u0530" or "\u2000" <= letter < "\u2300" for letter in text.get_text()):
                text.set_fontfamily([*STYLE["font.family"], *_FALLBACKS])
        with styled():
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
                sizes[chosen] * (0.6 if mark.marker == "D" else 1),  # a diamond is drawn larger
                color=mark.colour,
                marker=mark.marker,
                label=mark.label,
                alpha=0.75,
                linewidths=0,
                zorder=10 - layer,
                rasterized=chosen.sum() > 500,
            )


def shortened(name: str, length: int = 24) -> str:
    name = printable(name)
    return name if len(name) <= length + 6 else f"{name[: length // 2]}…{name[-(length // 2) :]}"
