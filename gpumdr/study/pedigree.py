"""Who is whose child and sibling, among all the samples of an input."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.ledger import Mask
from gpumdr.readers.samples import NOBODY, Samples, join_ids, readable
from gpumdr.readers.source import Indices

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Pedigree:
    parents: Indices
    """[father or mother, sample]: a row of the input, a larger number for someone without one, or `UNKNOWN`."""

    @classmethod
    def of(cls, samples: Samples) -> Pedigree:
        ids = pd.Index(join_ids(samples.fid, samples.iid))
        if not ids.is_unique:
            twice = readable(ids[ids.duplicated()][0])
            raise InputError(f"Sample {twice!r} is in {samples.origin} twice, so its relatives cannot be found.")
        named = np.array([samples.father, samples.mother])
        people = pd.factorize(np.concatenate([ids, *(join_ids(samples.fid, parent) for parent in named)]))[0]
        return cls(np.where(named == NOBODY, UNKNOWN, people.reshape(3, -1)[1:]))

    @property
    def children(self) -> Mask:
        """[sample]: two parents are named."""
        return (self.parents != UNKNOWN).all(axis=0) & (self.parents[0] != self.parents[1])

    def with_parents_among(self, typed: Mask) -> Mask:
        return self.children & np.isin(self.parents, np.flatnonzero(typed)).all(axis=0)

    def sibships(self, rows: Indices) -> NDArray[np.int64]:
        """[row], numbered from 0: full siblings share a number."""
        first, second = np.sort(self.parents[:, rows], axis=0)
        return pd.factorize(first * (self.parents.max() + 1) + second)[0]

    def families(self, rows: Indices) -> NDArray[np.int64]:
        """[row], numbered from 0: whole pedigrees, since linkage ties even cousins' transmissions together.

        Family ids do not serve, because some files give everyone the same.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        known, n_people = self.parents != UNKNOWN, max(self.parents.shape[1], self.parents.max() + 1)
        links = coo_array((np.ones(known.sum()), (np.nonzero(known)[1], self.parents[known])), (n_people, n_people))
        return pd.factorize(connected_components(links, directed=False)[1][rows])[0]
