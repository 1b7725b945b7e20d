"""Case-parent trios as matched pairs: the child, and a pseudo-control of the alleles it did not inherit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import NOBODY, Samples, join_ids, readable
from gpumdr.readers.source import Doses, Indices
from gpumdr.study.genotypes import MISSING
from gpumdr.words import counted


def _untransmitted() -> NDArray[np.uint8]:
    """[16 father + 4 mother + child]: the pseudo-control's dose, unless a call is missing or impossible."""
    doses = np.full((4, 4, 4), MISSING, np.uint8)
    for given_1, kept_1, given_2, kept_2 in np.ndindex(2, 2, 2, 2):
        doses[given_1 + kept_1, given_2 + kept_2, given_1 + given_2] = kept_1 + kept_2
    return doses.ravel()


_UNTRANSMITTED = _untransmitted()


def check_options(options: StudyOptions) -> None:
    if options.covar is not None or options.covar_name or options.covar_cat or options.covar_linear:
        raise InputError("A case and its pseudo-control share all covariates, so --trios takes none. Drop them.")
    if options.strata is not None:
        raise InputError("--trios permutes within each case and pseudo-control pair. Drop --strata.")


@dataclass(frozen=True, eq=False)
class Trios:
    members: Indices
    """The samples to read, in file order."""
    roles: NDArray[np.intp]
    """[father, mother or child; trio]: positions in `members`."""

    @classmethod
    def find(cls, samples: Samples, genotyped: Mask, affected: Mask, ledger: Ledger) -> Trios:
        ids = pd.Index(join_ids(samples.fid, samples.iid))
        if not ids.is_unique:
            twice = readable(ids[ids.duplicated()][0])
            raise InputError(f"Sample {twice!r} is in {samples.origin} twice, so --trios cannot find parents.")
        fathers, mothers = (
            np.where(parent == NOBODY, -1, ids.get_indexer(join_ids(samples.fid, parent)))
            for parent in (samples.father, samples.mother)
        )
        usable = np.append(genotyped, False)
        children = np.flatnonzero(genotyped & affected & usable[fathers] & usable[mothers] & (fathers != mothers))
        if len(children) < 2:
            raise InputError(
                f"--trios found {counted(len(children), 'affected sample')} with both parents in "
                f"{samples.origin}. It needs each child's father and mother, by IID within its family."
            )
        members, roles = np.unique([fathers[children], mothers[children], children], return_inverse=True)
        ledger.count("samples", "in no trio with an affected child", int(genotyped.sum()) - len(members))
        ledger.notes.append(
            f"{len(children):,} affected children are matched with pseudo-controls, and permuted within each "
            "pair. A missing call or Mendel error in a trio makes both missing at that SNP."
        )
        return cls(members, roles.reshape(3, -1))

    @property
    def children(self) -> Indices:
        return self.members[self.roles[2]]

    def pairs(self, doses: Doses) -> Doses:
        """From the members' doses: each case, followed by its pseudo-control."""
        father, mother, child = (doses.take(role, axis=1) for role in self.roles)
        pseudo = _UNTRANSMITTED.take(16 * father + 4 * mother + child)
        return np.stack([np.where(pseudo == MISSING, pseudo, child), pseudo], axis=-1).reshape(len(doses), -1)
