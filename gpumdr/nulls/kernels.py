"""The mixed model `outcome = design β + g + e`, whose covariance is proportional to `V = h K + (1 - h) I`.

K is any positive semi-definite kernel with a diagonal near 1. `Spectrum` solves the model exactly, and
`lanczos.Implicit` solves it from products with K alone.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.study.collinearity import one_blas_thread, orthonormalise

MOST_HERITABLE = 0.95
"""Nearer to 1, V⁻¹ would give nearly all weight to the differences between the closest relatives."""
LARGEST_EXACT = 4096
"""The side of the largest matrix that is diagonalised."""

Whitener = Callable[[Floats], Floats]
"""Multiplies [term, sample] by the symmetric root of V⁻¹."""


class MixedFit(NamedTuple):
    heritability: float
    residuals: Floats
    """[sample]: `(1 - h) V⁻¹ (outcome - design β)`, which is the outcome less its fixed and predicted parts."""
    whitened: Floats
    """[sample]: the same with the symmetric root of `(1 - h) V⁻¹`. Unlike the residuals, these are uncorrelated."""
    gain: float
    """The likelihood ratio statistic against h = 0."""
    shrinkage: float
    """The share of a new effect that would stay in the residuals: the mean diagonal of `(1 - h) V⁻¹`."""


class Kernel(ABC):
    @abstractmethod
    def fit(self, design: Floats, outcome: Floats, heritability: float | None = None) -> MixedFit:
        """`design` is [sample, term] without an intercept. h is fitted unless it is given."""

    def whitener(self, heritability: float) -> Whitener | None:
        """None where that would cost too much."""
        return None


def best_heritability(deviance: Callable[[float], float]) -> float:
    """Rounded, so that machines agree on it."""
    from scipy.optimize import minimize_scalar

    grid = np.linspace(0, MOST_HERITABLE, 20)
    best = int(np.argmin([deviance(h) for h in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return round(float(minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-8}).x), 6)


def fixed_basis(design: Floats) -> Floats:
    """[sample, term]: orthonormal, with the intercept."""
    return np.column_stack([np.full(len(design), len(design) ** -0.5), orthonormalise(design).vectors])


@dataclass(frozen=True, eq=False)
class Spectrum(Kernel):
    """`K = vectors diag(values) vectors'`. h maximises the likelihood."""

    values: Floats
    vectors: Any
    """[sample, value], dense or sparse. Directions that are left out have the value 0."""

    @classmethod
    def of(cls, matrix: Floats) -> Spectrum:
        with one_blas_thread():
            values, vectors = np.linalg.eigh(matrix)
        return cls(np.maximum(values, 0), vectors)

    @classmethod
    def of_factor(cls, factor: Floats) -> Spectrum:
        """Of `factor' factor`, for a [row, sample] factor with fewer rows than samples."""
        with one_blas_thread():
            values, rotation = np.linalg.eigh(factor @ factor.T)
            kept = values > 1e-9 * values[-1]
            return cls(values[kept], factor.T @ (rotation[:, kept] / np.sqrt(values[kept])))

    @classmethod
    def of_blocks(cls, matrix: Any) -> Spectrum | None:
        """Of a sparse matrix, family by family. None if a family is too large for that."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        entries, n = coo_array(matrix), matrix.shape[0]
        families = connected_components(entries, directed=False)[1]
        sizes = np.bincount(families)[families]
        if sizes.max() > LARGEST_EXACT:
            return None
        values, rows, columns, loadings, place = np.empty(n), [], [], [], np.empty(n, int)
        for size in np.unique(sizes):
            members = np.flatnonzero(sizes == size)
            members = members[np.argsort(families[members], kind="stable")]
            place[members] = np.arange(len(members))
            blocks, inside = np.zeros((len(members), size)), sizes[entries.row] == size
            blocks[place[entries.row[inside]], place[entries.col[inside]] % size] = entries.data[inside]
            with one_blas_thread():
                block_values, block_vectors = np.linalg.eigh(blocks.reshape(-1, size, size))
            values[members] = block_values.ravel()
            rows.append(members.repeat(size))
            columns.append(members.reshape(-1, size).repeat(size, axis=0).ravel())
            loadings.append(block_vectors.ravel())
        vectors = coo_array((np.concatenate(loadings), (np.concatenate(rows), np.concatenate(columns))), (n, n))
        return cls(np.maximum(values, 0), vectors.tocsr())

    def _kept_shares(self, heritability: float) -> Floats:
        """The eigenvalues of `(1 - h) V⁻¹`."""
        return (1 - heritability) / (heritability * self.values + 1 - heritability)

    def fit(self, design: Floats, outcome: Floats, heritability: float | None = None) -> MixedFit:
        with one_blas_thread():
            columns, n = np.column_stack([fixed_basis(design), outcome - outcome.mean()]), len(outcome)
            rotated, products = self.vectors.T @ columns, columns.T @ columns

            def regress(h: float) -> tuple[Floats, float]:
                """Weights that turn the columns into `outcome - design β`, and the deviance."""
                shares = self._kept_shares(h)
                weighted = products - (rotated.T * (1 - shares)) @ rotated
                weights = np.append(-np.linalg.solve(weighted[:-1, :-1], weighted[:-1, -1]), 1)
                squares = max(weighted[-1] @ weights, np.finfo(float).tiny)
                return weights, n * np.log(squares) - np.log(shares).sum()

            h = best_heritability(lambda h: regress(h)[1]) if heritability is None else heritability
            (weights, deviance), shares = regress(h), self._kept_shares(h)
            residuals, whitened = (
                columns @ weights - self.vectors @ ((1 - kept) * (rotated @ weights)) for kept in (shares, shares**0.5)
            )
            return MixedFit(h, residuals, whitened, float(regress(0)[1] - deviance), float(1 - np.sum(1 - shares) / n))

    def whitener(self, heritability: float) -> Whitener:
        vectors, absorbed = self.vectors, 1 - np.sqrt(self._kept_shares(heritability))
        if isinstance(vectors, np.ndarray) and 2 * vectors.shape[1] > len(vectors):
            # A few rows cost what reading the matrix costs, so one matrix is better than two.
            factor = vectors * np.sqrt(absorbed)
            matrix = factor @ factor.T
            return lambda rows: rows - rows @ matrix
        return lambda rows: rows - ((rows @ vectors) * absorbed) @ vectors.T
