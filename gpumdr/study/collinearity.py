"""Which columns of a design add anything, and an orthonormal basis for them."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from gpumdr.arrays import Floats

COLLINEAR = 1e-10
"""A column is left out when the earlier ones leave less than this share of its variance."""


class Basis(NamedTuple):
    """Centred orthonormal columns that span a design: `vectors = centred[:, kept] @ transform`."""

    vectors: Floats
    transform: Floats
    kept: NDArray[np.bool_]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    return _thread_pools().limit(limits=1, user_api="blas")


def orthonormal_weights(products: Floats, variances: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Gram-Schmidt on cross-products, which it overwrites: [column, vector] weights, and the columns kept."""
    kept = np.zeros(len(products), bool)
    transform = np.eye(len(products))
    for column in range(len(products)):
        left = products[column, column]
        if left > COLLINEAR * variances[column]:
            kept[column] = True
            later = slice(column + 1, None)
            slopes = products[column, later] / left
            products[later, later] -= np.outer(products[later, column], slopes)
            transform[:, later] -= np.outer(transform[:, column], slopes)
            transform[:, column] /= np.sqrt(left)
    return transform[:, kept], kept


def orthonormalise(design: ArrayLike) -> Basis:
    columns = np.asarray(design, float)
    # Subtracting the first row makes a constant column exactly zero, which subtracting its mean may not.
    centred = columns - columns[:1]
    centred -= centred.mean(axis=0)
    products = centred.T @ centred
    transform, kept = orthonormal_weights(products, products.diagonal().copy())
    vectors = centred @ transform
    # Working from cross-products squares the condition number; a second pass restores the lost digits.
    polish = np.linalg.inv(np.linalg.cholesky(vectors.T @ vectors)).T
    return Basis(vectors @ polish, transform[kept] @ polish, kept)


def independent_columns(design: ArrayLike) -> NDArray[np.bool_]:
    """[column]: not collinear with an intercept and the columns before it."""
    with one_blas_thread():
        return orthonormalise(design).kept
