"""The mixed model of a large study, from products with the kernel alone.

The Krylov space of K serves `h K + (1 - h) I` for every h, so one Lanczos run gives the whole restricted
likelihood: the outcome's own run gives its quadratic form, and random probes beside it give the determinant
(Border and Becker 2019, BMC Bioinformatics 20:411).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.nulls.kernels import Kernel, MixedFit, best_heritability, fixed_basis
from gpumdr.readers.progress import Meter
from gpumdr.study.collinearity import one_blas_thread

WIDTH = 16
"""Vectors in one product: the outcome and its probes."""
TOLERANCE, MOST_STEPS = 1e-4, 200

Product = Callable[[Floats], Floats]
"""K times [sample, `WIDTH`]."""


@dataclass(frozen=True, eq=False)
class Implicit(Kernel):
    times: Product

    def fit(self, design: Floats, outcome: Floats, heritability: float | None = None) -> MixedFit:
        with one_blas_thread():
            return self._fit(fixed_basis(design), outcome, heritability)

    def _fit(self, fixed: Floats, outcome: Floats, given: float | None) -> MixedFit:
        def projected(vectors: Floats) -> Floats:
            return vectors - fixed @ (fixed.T @ vectors)

        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(outcome), WIDTH - 1))
        current, freedom = projected(np.column_stack([outcome, probes])), len(outcome) - fixed.shape[1]
        norms, meter = np.linalg.norm(current, axis=0), Meter("Fitting the polygenic model", "of about 10 to 50 steps")
        current, previous = current / norms, np.zeros_like(current)
        basis, diagonals, couplings, last = [], [], [np.zeros(WIDTH)], -1.0
        for step in count(1):
            basis.append(current[:, 0].copy())
            following = projected(self.times(current) - couplings[-1] * previous)
            diagonals.append(np.einsum("ij,ij->j", following, current))
            following -= diagonals[-1] * current
            couplings.append(np.linalg.norm(following, axis=0))
            previous, current = current, following / np.maximum(couplings[-1], 1e-30)
            run = _Run(np.array(diagonals), np.array(couplings[1:-1]).reshape(-1, WIDTH), freedom)
            h = best_heritability(run.deviance) if given is None else given
            solution = run.solution(h)
            error = max(abs(h / (1 - h) * couplings[-1][0] * solution[-1]), abs(h - last))
            meter.add()
            if (error < TOLERANCE and step > 3) or step == MOST_STEPS:
                break
            last = h
        residuals, whitened = norms[0] * (np.array([solution, run.solution(h, 0.5)]) @ np.array(basis))
        return MixedFit(h, residuals, whitened, run.deviance(0) - run.deviance(h), run.shrinkage(h))


class _Run:
    """Each vector's tridiagonal matrix, diagonalised. Vector 0 is the outcome."""

    def __init__(self, diagonals: Floats, couplings: Floats, freedom: int) -> None:
        steps = np.arange(len(diagonals))
        matrices = np.zeros((WIDTH, len(steps), len(steps)))
        matrices[:, steps, steps], matrices[:, steps[1:], steps[:-1]] = diagonals.T, couplings.T
        values, self._vectors = np.linalg.eigh(matrices)
        self._values, self._weights, self._freedom = np.maximum(values, 0), self._vectors[:, 0] ** 2, freedom

    def _shares(self, h: float) -> Floats:
        return (1 - h) / (h * self._values + 1 - h)

    def deviance(self, h: float) -> float:
        shares = self._shares(h)
        determinant = -np.sum(self._weights[1:] * np.log(shares[1:])) / (WIDTH - 1)
        return float(self._freedom * (np.log(self._weights[0] @ shares[0]) + determinant))

    def shrinkage(self, h: float) -> float:
        return float(np.sum(self._weights[1:] * self._shares(h)[1:]) / (WIDTH - 1))

    def solution(self, h: float, power: float = 1.0) -> Floats:
        """A power of `(1 - h) V⁻¹` times an outcome of length 1, in its Lanczos basis."""
        return self._vectors[0] @ (self._shares(h)[0] ** power * self._vectors[0, 0])


def leading_eigenvectors(times: Product, n_samples: int, n_wanted: int) -> Floats:
    """[sample, vector], by the block Lanczos method with full orthogonalisation."""
    n_blocks = 12 + 3 * -(-n_wanted // WIDTH)
    meter = Meter("Computing principal components", "steps", n_blocks)
    basis, products = np.empty((n_blocks * WIDTH, n_samples)), np.zeros((n_blocks * WIDTH,) * 2)
    block = np.random.default_rng(0).choice([-1.0, 1.0], (n_samples, WIDTH))
    for start in range(0, len(basis), WIDTH):
        for _ in range(2):
            block = np.linalg.qr(block - basis[:start].T @ (basis[:start] @ block))[0]
        basis[start : start + WIDTH] = block.T
        block = times(block)
        products[start : start + WIDTH, : start + WIDTH] = (basis[: start + WIDTH] @ block).T
        meter.add()
    return basis.T @ np.linalg.eigh(products)[1][:, : -n_wanted - 1 : -1]
