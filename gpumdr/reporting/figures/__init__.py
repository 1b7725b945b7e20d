"""A scan's figures. Each is a function of a `ResultTables`, and returns a Matplotlib figure."""

from __future__ import annotations

from gpumdr.errors import InputError
from gpumdr.reporting.figures.cells import draw_cells
from gpumdr.reporting.figures.genome import draw_map
from gpumdr.reporting.figures.interaction import draw_interaction
from gpumdr.reporting.figures.manhattan import draw_manhattan
from gpumdr.reporting.figures.network import draw_network
from gpumdr.reporting.figures.permutations import draw_permutations
from gpumdr.reporting.figures.quantiles import draw_quantiles
from gpumdr.reporting.figures.style import Plot, styled
from gpumdr.results.tables import ResultTables

OVERVIEWS = {
    "permutations": draw_permutations,
    "qq": draw_quantiles,
    "map": draw_map,
    "network": draw_network,
    "manhattan": draw_manhattan,
}
OF_ONE_MODEL = {"interaction": draw_interaction, "cells": draw_cells}


def why_not(result: ResultTables, figure: str, order: int) -> str | None:
    """The reason that a result cannot give one of the `OVERVIEWS`."""
    if figure in ("map", "network") and order == 1:
        return "Single SNPs have no partners"
    if figure == "qq" and (order != 2 or not result.summary.get("pair_quantiles")):
        return "It needs an exhaustive scan of at least 100 pairs with permutations, by this version of gpumdr"
    if figure == "qq" and result.summary["options"].get("test", "training") != "training":
        return "With --test, the models' statistics are not those of the scan"
    if figure == "manhattan" and not result.summary.get("single_snps"):
        return "The result holds no tests of single SNPs. Run the scan again with this version of gpumdr"
    return None


def draw(result: ResultTables, figure: str, *, rank: int | None = None, order: int | None = None) -> Plot:
    """`order` defaults to the result's lowest above 1."""
    if order is None:
        order = min(result.orders, key=lambda order: (order == 1, order))
    if order not in result.orders:
        raise InputError(f"The result has no order {order}. It has: {', '.join(map(str, result.orders))}.")
    if figure not in OVERVIEWS | OF_ONE_MODEL:
        raise InputError(f"There is no figure {figure!r}. Choose one of: {', '.join([*OVERVIEWS, *OF_ONE_MODEL])}.")
    if reason := why_not(result, figure, order):
        raise InputError(f"Order {order} has no figure {figure!r}. {reason}.")
    if rank is not None and figure in OVERVIEWS:
        raise InputError(f"The figure {figure!r} shows all models. Drop the rank, or draw 'interaction' or 'cells'.")
    rank, n_models = 1 if rank is None else rank, len(result.models_of(order))
    if not 1 <= rank <= n_models:
        raise InputError(f"Order {order} has {n_models:,} models, so there is none at rank {rank}.")
    with styled():
        return OVERVIEWS[figure](result, order) if figure in OVERVIEWS else OF_ONE_MODEL[figure](result, order, rank)
