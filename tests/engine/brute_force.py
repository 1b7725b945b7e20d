"""A scan by its definition: count every combination under every permutation, sample by sample."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpumdr.tables.coding import Tables


class Answer(NamedTuple):
    combinations: np.ndarray
    statistics: np.ndarray
    maxima: np.ndarray
    p_adjusted: np.ndarray
    p_fixed: np.ndarray
    training: np.ndarray
    """[model, training set]: how many combinations beat it there."""


def count_tables(levels, coding, chosen, permutation):
    order = chosen.shape[1]
    part = np.zeros(len(permutation), int) if coding.part is None else coding.part
    table, sample = np.nonzero((levels[chosen] < 3).all(axis=1))
    cell = (levels[chosen] * 3 ** np.arange(order)[::-1, None]).sum(axis=1)[table, sample]
    donor, shape = permutation[sample], (len(chosen), coding.n_parts, coding.n_categories, 3**order)
    where = np.ravel_multi_index((table, part[donor], coding.category[donor], cell), shape)

    def total(weights):
        return np.bincount(where, weights, np.prod(shape)).reshape(shape).astype(float)

    if coding.values is None:
        return Tables(order, total(None))
    values = coding.values[donor]
    return Tables(order, total(None), total(values), total(values**2).sum(axis=-1))


def to_digits(values):
    return np.vectorize(lambda value: float(f"{value:.10e}") * (abs(value) >= 1e-10))(values)


def brute_force(study, method, order, top, permutations):
    levels = study.genotypes.levels(slice(None))
    chosen = np.array(list(combinations(range(len(levels)), order)))
    if study.required is not None:
        chosen = chosen[study.required[chosen].any(axis=1)]

    def scores(permutation):
        tables = count_tables(levels, method.coding, chosen, permutation)
        return method.score(tables)

    observed = to_digits(scores(np.arange(levels.shape[1])))
    ranking = np.argsort(-observed[:, 0], kind="stable")
    reported, statistics = ranking[:top], observed[ranking[:top], 0]
    permuted = np.array([scores(permutation)[ranking, 0] for permutation in permutations])
    reach = statistics - 1e-9 * np.maximum(1, np.abs(statistics))
    from_here_down = np.maximum.accumulate(permuted[:, ::-1], axis=1)[:, ::-1]
    counts = np.maximum.accumulate((from_here_down[:, :top] >= reach).sum(axis=0))
    return Answer(
        chosen[reported],
        statistics,
        permuted.max(axis=1),
        (counts + 1) / (len(permutations) + 1),
        ((permuted[:, :top] >= reach).sum(axis=0) + 1) / (len(permutations) + 1),
        np.argsort(np.argsort(-observed[:, 1:], axis=0, kind="stable"), axis=0)[reported],
    )
