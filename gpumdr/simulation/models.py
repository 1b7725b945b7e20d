"""Genetic models: published tables, users' tables, and shapes solved for a heritability and a prevalence."""

from __future__ import annotations

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.common import MAX_ORDER
from gpumdr.options.simulation import SimulateOptions
from gpumdr.readers.numbers import read_numbers

Floats = NDArray[np.float64]

DEFAULT_HERITABILITY = 0.05
DEFAULT_PREVALENCE = 0.1
DEFAULT_MAF = 0.3

# Functions of doses[SNP, cell...]. The first three extend Marchini et al. 2005 to any order.
_SHAPES: dict[str, Callable[[NDArray[np.int64]], Any]] = {
    "marchini_additive": lambda doses: doses.sum(axis=0),
    "marchini_multiplicative": lambda doses: doses.prod(axis=0),
    "marchini_threshold": lambda doses: doses.all(axis=0),
    "recessive": lambda doses: (doses == 2).all(axis=0),
    "xor": lambda doses: doses.sum(axis=0) % 2,
    "xor_chain": lambda doses: ((doses[1:] + doses[:-1]) % 2).sum(axis=0),
}
_SOLVED = (*_SHAPES, "pure")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    table: Floats
    """[dose, ...]: each cell's penetrance, or its mean where the trait has mean 0 and variance 1."""
    genotype_shares: Floats
    """[SNP, dose]: in the population, where the model's SNPs are independent."""

    @property
    def order(self) -> int:
        return self.table.ndim

    @property
    def frequencies(self) -> Floats:
        """[SNP]: of the allele that the doses count."""
        return self.genotype_shares @ [0, 0.5, 1]

    @property
    def cell_shares(self) -> Floats:
        return reduce(np.multiply.outer, self.genotype_shares)

    @property
    def mean(self) -> float:
        """For penetrances, the prevalence."""
        return float((self.cell_shares * self.table).sum())

    @property
    def variance(self) -> float:
        return float((self.cell_shares * (self.table - self.mean) ** 2).sum())

    def heritability(self, trait: str) -> float:
        return self.variance / (self.mean * (1 - self.mean) if trait == "binary" else 1)

    def rescaled(self, mean: float, variance: float) -> Model:
        return replace(self, table=mean + (self.table - self.mean) * np.sqrt(variance / self.variance))


@cache
def _published() -> dict[str, dict[str, str]]:
    lines = Path(__file__).with_name("published_models.tsv").read_text().splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {row["name"]: row for row in rows}


def _read_table(name: str, trait: str) -> Floats:
    if not Path(name).expanduser().is_file():
        others = [known for known in _published() if not known.startswith("velez")]
        raise InputError(
            f"--model {name!r} is neither a file nor a known model. The models are "
            f"{', '.join(_SOLVED)}, velez_01 to velez_70, {', '.join(others)}."
        )
    expected = "3, 9, 27, 81 or 243 numbers, one for each cell, with the last SNP varying fastest"
    values = np.concatenate([np.empty(0), *read_numbers(Path(name).expanduser(), f"A model's file holds {expected}.")])
    orders = {3**order: order for order in range(1, MAX_ORDER + 1)}
    if len(values) not in orders:
        raise InputError(f"{name} holds {len(values)} numbers, but must hold {expected}.")
    if np.ptp(values) == 0:
        raise InputError(f"The numbers in {name} are all the same, so they give no SNP an effect.")
    if trait == "binary" and (wrong := values[(values < 0) | (values > 1)]).size:
        raise InputError(f"{name} holds {wrong[0]:g}, but a penetrance must be from 0 to 1.")
    return values.reshape((3,) * orders[len(values)])


def _valid(model: Model) -> bool:
    return bool(model.table.min() >= -1e-9 and model.table.max() <= 1 + 1e-9)


def _without_lower_orders(model: Model) -> Model:
    """Average over any one SNP, and what is left of the table is zero."""
    table = model.table
    for axis, shares in enumerate(model.genotype_shares):
        table = table - np.expand_dims(np.tensordot(table, shares, (axis, 0)), axis)
    return replace(model, table=table)


def _solve_pure(model: Model, prevalence: float, variance: float, rng: np.random.Generator) -> Model | None:
    """Project in turn onto the pure tables and onto the valid penetrances, from random starts."""
    for _ in range(20):
        for _ in range(200):
            model = _without_lower_orders(model).rescaled(prevalence, variance)
            if _valid(model):
                return model
            # Aiming a little inside the limits ends the approach in finitely many steps.
            model = replace(model, table=model.table.clip(0.02 * prevalence, 0.98 + 0.02 * prevalence))
        model = replace(model, table=rng.normal(size=model.table.shape))
    return None


def _solve_odds(shape: Model, prevalence: float, variance: float) -> Model | None:
    """The table whose odds are a (1 + t) ** shape."""
    from scipy.optimize import brentq
    from scipy.special import expit

    shares = shape.cell_shares
    steepest = 40.0

    def with_slope(slope: float) -> Model:
        effects = slope * shape.table
        intercept = brentq(lambda value: (shares * expit(value + effects)).sum() - prevalence, -750 - effects.max(), 40)
        return replace(shape, table=expit(intercept + effects))

    if with_slope(steepest).variance < variance:
        return None
    return with_slope(brentq(lambda slope: with_slope(slope).variance - variance, 0, steepest))


def _shape(options: SimulateOptions, index: int, rng: np.random.Generator) -> Model:
    """The model before its effect is sized."""
    name, order = options.model[index], options.for_model("order", index)
    maf = 0.5 if name in ("xor", "xor_chain") else DEFAULT_MAF
    if name in _SHAPES:
        table = _SHAPES[name](np.indices((3,) * (order or 2))).astype(float)
    elif name == "pure":
        table = rng.normal(size=(3,) * (order or 2))
    elif row := _published().get(name):
        table, maf = np.array(row["penetrance"].split(","), float).reshape(3, 3), float(row["maf"])
    else:
        table = _read_table(name, options.trait)
    if order not in (None, table.ndim):
        raise InputError(f"--order is {order}, but {name} is a table of {table.ndim} SNPs. Make them agree.")
    maf = options.for_model("model_maf", index) or maf
    hardy_weinberg = [(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]
    return Model(name, table, np.tile(hardy_weinberg, (table.ndim, 1)))


def shapes(options: SimulateOptions, rng: np.random.Generator) -> list[Model]:
    return [_shape(options, index, rng) for index in range(len(options.model))]


def sized(shape: Model, options: SimulateOptions, index: int, rng: np.random.Generator) -> Model:
    """Give a model the heritability and prevalence that were asked for, at its SNPs' frequencies."""
    heritability = options.for_model("heritability", index)
    prevalence = options.for_model("prevalence", index)
    solved = shape.name in _SOLVED
    if np.ptp(shape.table[shape.cell_shares > 0]) == 0:
        raise InputError(f"{shape.name} gives all genotypes of these SNPs one value. Choose another --model.")
    if options.trait != "binary":
        own = shape.heritability("binary") if shape.name in _published() else DEFAULT_HERITABILITY
        shape = _without_lower_orders(shape) if shape.name == "pure" else shape
        return shape.rescaled(0, heritability or own)
    heritability = heritability or (DEFAULT_HERITABILITY if solved else shape.heritability("binary"))
    prevalence = prevalence or (DEFAULT_PREVALENCE if solved else shape.mean)
    variance = heritability * prevalence * (1 - prevalence)
    if shape.name == "pure":
        model = _solve_pure(shape, prevalence, variance, rng)
    elif solved:
        model = _solve_odds(shape, prevalence, variance)
    else:
        model = shape.rescaled(prevalence, variance)
    if model is None or not _valid(model):
        raise InputError(
            f"Found no {shape.name} table of {shape.order} SNPs with heritability {heritability:.3g} and "
            f"prevalence {prevalence:.3g} at allele frequency {shape.frequencies.mean():.3g}. "
            "Lower --heritability, or move --prevalence or --model-maf toward 0.5."
        )
    return replace(model, table=model.table.round(12).clip(0, 1))
