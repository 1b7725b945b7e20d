"""Split the samples into parts, and tables into training sets."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.family_folds import deal_families, kept_together
from gpumdr.tables.samples import Samples

if TYPE_CHECKING:
    from gpumdr.study.model import Study, Trait

Sets = TypeVar("Sets", Tables, Samples)

TRAINING, TESTING, VALIDATION = range(3)
_THREE_WAY = np.array([TRAINING, TESTING, VALIDATION, TRAINING, TESTING], np.int8)


def _scarcest(trait: Trait) -> tuple[int, str]:
    """What every part needs one of, and how many the study has."""
    if trait.kind == "binary":
        return min((int(np.sum(trait.outcome == 1)), "cases"), (int(np.sum(trait.outcome == 0)), "controls"))
    if trait.event is not None:
        return int(trait.event.sum()), "events"
    return len(trait.outcome) // 3, "sets of three samples"


def _deal(study: Study, scores: Floats, n_parts: int, seed: int, asked: str) -> NDArray[np.int8]:
    """Parts with equal shares of each class, or of each range of values. The SNPs play no role."""
    trait = study.trait
    available, what = _scarcest(trait)
    if n_parts > available:
        raise InputError(
            f"{asked} needs at least {n_parts} {what}, but the study has {available}. "
            "Choose fewer --folds, or --folds 0 to score the whole sample."
        )
    rng = streams.folds(seed)
    if (families := kept_together(study)) is not None:
        return deal_families(families, n_parts, rng, asked)
    levels: NDArray = trait.outcome
    if trait.kind not in ("binary", "ordinal"):
        # Rounded, so that the last bits of a null model's fit do not move a sample to another fold.
        rounded = np.rint(1e9 * scores / (scores.std() or 1))
        levels = np.argsort(np.argsort(rounded, kind="stable")) // n_parts
    part = np.empty(len(levels), np.int8)
    part[np.lexsort((rng.random(len(levels)), levels))] = np.arange(len(levels)) % n_parts
    return part


def assign_folds(study: Study, scores: Floats, n_folds: int, seed: int) -> NDArray[np.int8]:
    if n_folds == 1:
        raise InputError("--folds 1 leaves nothing to train on. Choose 2 or more, or 0 for the whole sample.")
    return _deal(study, scores, n_folds, seed, f"--folds {n_folds}")


def assign_three_ways(study: Study, scores: Floats, seed: int) -> NDArray[np.int8]:
    """`TRAINING`, `TESTING` and `VALIDATION`, in the ratio 2:2:1."""
    return _THREE_WAY[_deal(study, scores, len(_THREE_WAY), seed, "--three-way-split")]


def _all_but_each(parts: Floats) -> Floats:
    """By addition alone: taking a part with an outlier from the total would spoil the others' digits."""
    flat = np.ascontiguousarray(parts).reshape(*parts.shape[:2], math.prod(parts.shape[2:]))
    others = np.empty_like(flat)
    _add_earlier_and_later(flat, others)
    return others.reshape(parts.shape)


@compiled
def _add_earlier_and_later(parts: Floats, others: Floats) -> None:
    n_tables, n_parts, size = parts.shape
    later = np.empty(size)
    for table in range(n_tables):
        own, out = parts[table], others[table]
        for index in range(size):
            out[0, index] = later[index] = 0
        for part in range(1, n_parts):
            for index in range(size):
                out[part, index] = out[part - 1, index] + own[part - 1, index]
        for part in range(n_parts - 1, 0, -1):
            for index in range(size):
                later[index] += own[part, index]
                out[part - 1, index] += later[index]


def training_sets(tables: Sets, n_held_out: int) -> Sets:
    """Set t is every part but t."""
    if isinstance(tables, Samples):
        return tables.training_sets(n_held_out)
    counts = tables.counts.sum(axis=1, keepdims=True) - tables.counts[:, :n_held_out]
    moments = (None if parts is None else _all_but_each(parts)[:, :n_held_out] for parts in tables[2:])
    return Tables(tables.order, counts, *moments)


def pooled(tables: Sets) -> Sets:
    """The one set is the whole sample."""
    if isinstance(tables, Samples):
        return tables.pooled()
    return Tables(
        tables.order,
        *(None if parts is None else parts.sum(axis=1, keepdims=True) for parts in tables[1:]),  # type: ignore[arg-type]
    )


def one_part(tables: Sets, part: int) -> Sets:
    if isinstance(tables, Samples):
        return tables.one_part(part)
    return Tables(
        tables.order,
        *(None if parts is None else parts[:, part : part + 1] for parts in tables[1:]),  # type: ignore[arg-type]
    )


class Sizes(NamedTuple):
    """Limits that hold for the complete cases of every training set, combination and permutation.

    They let a measure that depends on the size of its table use a screen that does not.
    """

    least_samples: float
    least_by_category: Floats
    least_share: float
    """Of the smallest category."""
    most_share: float

    @classmethod
    def of(cls, coding: Coding, study: Study, order: int) -> Sizes:
        """Values that come with categories are the samples' weights."""
        weights = coding.values if coding.n_categories > 1 else None
        lost = np.sort(study.genotypes.level_counts[:, 3])[-order:].sum()
        lost = lost if weights is None else np.sort(weights)[::-1][:lost].sum()
        parts = np.bincount(coding.classes, weights, coding.n_classes).reshape(coding.n_parts, -1)
        sets = parts.sum(axis=0) - parts[: coding.n_held_out] if coding.n_held_out else parts
        smallest, left = sets.min(axis=1), np.maximum(sets.sum(axis=1) - lost, 1)
        return cls(
            left.min(),
            np.maximum(sets.min(axis=0) - lost, 0).astype(float),
            np.min(np.maximum(smallest - lost, 0) / left),
            min(np.max(smallest / left), 1 / coding.n_categories),
        )
