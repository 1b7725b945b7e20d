"""The groups within which traits are permuted, since relatives are not exchangeable with strangers."""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.samples import NOBODY, join_ids
from gpumdr.study.model import Study, Trait
from gpumdr.words import counted

Codes = NDArray[np.int64]

WARN_BELOW, REFUSE_BELOW = 0.5, 0.05
"""Shares of the samples in groups whose trait varies."""


class Groups(NamedTuple):
    codes: Codes | None = None
    """[sample], numbered from 0. None for free shuffling."""
    name: str = "none"
    """What the groups are, in words."""
    n_pooled: int = 0
    """The samples that were alone in their groups, and now share one."""


def _pool_singletons(groups: Codes) -> Codes:
    return pd.factorize(np.where(np.bincount(groups)[groups] > 1, groups, -1))[0].astype(np.int64)


def _varies(groups: Codes, trait: Trait) -> NDArray[np.bool_]:
    """[sample]: its group holds more than one outcome. Residuals would vary even where it does not."""
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    differs = trait.outcome != trait.outcome[firsts][groups]
    if trait.event is not None:
        differs |= trait.event != trait.event[firsts][groups]
    return (np.bincount(groups, differs) > 0)[groups]


def _relatives(samples: pd.DataFrame, trait: Trait) -> tuple[Codes, str]:
    fid, father, mother = (samples[name].to_numpy(object) for name in ("fid", "father", "mother"))
    families = pd.factorize(fid)[0]
    children = (father != NOBODY) | (mother != NOBODY)
    if not children.any():
        return families, "families"
    # Samples without parents form one such group in each family.
    sibships = pd.factorize(join_ids(fid, father, mother))[0]
    # Sibships are safer, so they give way only where they nearly all hold one value and families do not, as
    # when affected children were recruited with their parents.
    by_sibship, by_family = (_varies(groups, trait)[children].sum() for groups in (sibships, families))
    if 5 * by_sibship < by_family and families.max() > 0:
        return families, "families"
    return sibships, "sibships"


def _check_variation(share: float, grouping: str) -> None:
    problem = f"Permutations stay within {grouping}, and only {share:.1%} of the samples are in"
    if share < REFUSE_BELOW:
        raise InputError(
            f"{problem} groups whose trait varies, so no p-value could be small. Keep one sample from each "
            "family with --keep, or choose other groups with --strata NAME. If the samples are in fact "
            "unrelated, pass --strata none."
        )
    if share < WARN_BELOW:
        logging.getLogger("gpumdr").warning("%s groups whose trait varies, which costs power.", problem)


def permutation_groups(study: Study) -> Groups:
    """The study's own strata if it has any, and otherwise its relatives."""
    strata = study.strata
    if strata and strata.whole:
        return Groups(strata.codes, strata.name)
    codes, name = (strata.codes, strata.name) if strata else _relatives(study.samples, study.trait)
    n_alone, codes = int(np.sum(np.bincount(codes) == 1)), _pool_singletons(codes)
    if codes.max() > 0:
        return Groups(codes, name, n_alone)
    if strata:
        raise InputError(
            f"--strata names the {strata.origin}, which puts all samples in one group or each in its own. "
            "Name a column of groups, or pass --strata none."
        )
    return Groups()


def check_groups(groups: Groups, study: Study) -> list[str]:
    """Refuse groups within which the trait hardly varies. Returns notes for the user."""
    if groups.codes is None or study.matched:
        return []
    share = float(_varies(groups.codes, study.trait).mean())
    _check_variation(share, groups.name)
    pooled = f", one of them pooling the {groups.n_pooled:,} samples that have none" if groups.n_pooled > 1 else ""
    return [
        f"Permutations stay within {groups.name}: {counted(groups.codes.max() + 1, 'group')}{pooled}. "
        f"{share:.0%} of the samples are in groups whose trait varies."
    ]
