"""The report's figures. Each is a function of a `ResultTables`, and returns a Matplotlib figure."""

from __future__ import annotations

import matplotlib

from gpumdr.errors import InputError
from gpumdr.reporting.figures.cells import draw_cells
from gpumdr.reporting.figures.genome import draw_map
from gpumdr.reporting.figures.network import draw_network
from gpumdr.reporting.figures.permutations import draw_permutations
from gpumdr.reporting.figures.style import STYLE, Plot
from gpumdr.results.tables import ResultTables

OVERVIEWS = {"permutations": draw_permutations, "map": draw_map, "network": draw_network}


def overviews_of(order: int) -> list[str]:
    """Single SNPs have no partners to map."""
    return list(OVERVIEWS) if order > 1 else ["permutations"]


def draw(result: ResultTables, figure: str, *, rank: int | None = None, order: int | None = None) -> Plot:
    """`order` defaults to the result's lowest above 1."""
    if order is None:
        order = min(result.orders, key=lambda order: (order == 1, order))
    if order not in result.orders:
        raise InputError(f"The result has no order {order}. It has: {', '.join(map(str, result.orders))}.")
    names = [*overviews_of(order), "cells"]
    if figure not in names:
        raise InputError(f"Order {order} has no figure {figure!r}. Choose one of: {', '.join(names)}.")
    if rank is not None and figure != "cells":
        raise InputError(f"The figure {figure!r} shows all models. Drop the rank, or draw 'cells'.")
    rank, n_models = 1 if rank is None else rank, len(result.models_of(order))
    if not 1 <= rank <= n_models:
        raise InputError(f"Order {order} has {n_models:,} models, so there is none at rank {rank}.")
    with matplotlib.rc_context(STYLE):
        return draw_cells(result, order, rank) if figure == "cells" else OVERVIEWS[figure](result, order)
