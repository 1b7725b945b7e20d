"""Relationships that the pedigree lists."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.nulls.kernels import LARGEST_EXACT, Spectrum
from gpumdr.readers.samples import NOBODY, join_ids


def lists_parents(samples: pd.DataFrame) -> bool:
    return bool((samples[["father", "mother"]].to_numpy(object) != NOBODY).any())


def _parents(samples: pd.DataFrame) -> NDArray[np.intp]:
    """[father or mother, sample]: -1 if unknown. Parents who are not analysed are numbered after the samples."""
    fid, iid, *parents = (samples[name].to_numpy(object) for name in ("fid", "iid", "father", "mother"))
    codes = pd.factorize(np.concatenate([join_ids(fid, ids) for ids in (iid, *parents)]))[0].reshape(3, -1)
    person = len(fid) + np.arange(codes.max() + 1)
    person[codes[0]] = np.arange(len(fid))
    return np.where(np.array(parents) == NOBODY, -1, person[codes[1:]])


def unrelated(samples: pd.DataFrame) -> NDArray[np.bool_]:
    """[sample]: it has no analysed parent, and is the first of its sibship."""
    parents = _parents(samples)
    later_sibling = pd.DataFrame(parents.T).duplicated().to_numpy() & (parents >= 0).any(axis=0)
    return ~((parents >= 0) & (parents < len(samples))).any(axis=0) & ~later_sibling


def relationships(samples: pd.DataFrame) -> Any:
    """Twice the kinship, sparse, or None if a family is too large to diagonalise.

    It is Henderson's `T D T'`, where T holds the share of each person's genes that comes through each ancestor,
    and D the variance that is new in that ancestor.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    parents, n = _parents(samples), len(samples)
    size, known = max(n, parents.max() + 1), parents >= 0
    children, parents = np.nonzero(known)[1], parents[known]
    links = sparse.csr_array((np.full(len(children), 0.5), (children, parents)), (size, size))
    if np.bincount(connected_components(links, directed=False)[1][:n]).max() > LARGEST_EXACT:
        return None
    # Someone who is listed as their own ancestor becomes a founder.
    loops = connected_components(links, connection="strong")[1]
    sound = loops[children] != loops[parents]
    links = sparse.csr_array((np.full(sound.sum(), 0.5), (children[sound], parents[sound])), (size, size))
    shares = step = sparse.eye_array(size, format="csr")
    n_generations = 0
    while step.nnz:
        step, n_generations = links @ step, n_generations + 1
        shares = shares + step
    new, squares = 1 - links.sum(axis=1) / 2, shares.power(2)
    for _ in range(n_generations):
        new = 1 - links @ (squares @ new) / 2
    return shares[:n] @ sparse.diags_array(new) @ shares[:n].T


def pedigree_kernel(samples: pd.DataFrame) -> Spectrum | None:
    matrix = relationships(samples)
    return None if matrix is None or matrix.nnz == len(samples) else Spectrum.of_blocks(matrix)


def family_kernel(samples: pd.DataFrame) -> Spectrum | None:
    """Without parents, all that is known is who shares a family id."""
    from scipy.sparse import csr_array

    codes = pd.factorize(samples["fid"])[0]
    sizes = np.bincount(codes)
    if len(sizes) == 1 or sizes.max() == 1:
        return None
    return Spectrum(sizes.astype(float), csr_array((sizes[codes] ** -0.5, (np.arange(len(codes)), codes))))
