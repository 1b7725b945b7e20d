"""Permutations within sibships that linkage hardly disturbs.

Near a locus that acts on the trait, siblings who are alike also share more alleles. A free shuffle breaks that up, and
so understates the statistic's variance. Turning each sibship's order upside down, or not, keeps most of it.

What it loses is that the high-scoring siblings may share more than the low-scoring ones, as near a recessive locus.
The sibships that show this most are never turned, so that the permutations keep it too.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls import markers
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.permutations import Permutations
from gpumdr.readers.samples import NOBODY, join_ids
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study

_FEWEST_COINS = 15
"""Of equal weight. A few large sibships are a cross, in which linkage is what is looked for."""
_LEAST_MOVED = 1 / 3
"""Of the variance that the other shuffle moves. With less, as among affected siblings, a real effect would stay put."""
_LINKED = 2.0
"""In standard errors. A false alarm costs little, since turning sibships over is valid without linkage too."""
_SNPS_FOR_SHARING, _CALLS = 500, MISSING + 1


def _on_grid(scores: Floats) -> Floats:
    """So that the last bits of a null model's fit decide nothing."""
    return np.rint(1e6 * scores / (scores.std() or 1))


def _opposites(scores: Floats, sibships: NDArray[np.int64]) -> NDArray[np.intp]:
    """[sample]: the sibling whose score is as near the top as its own is near the bottom."""
    by_rank, sizes = np.lexsort((_on_grid(scores), sibships)), np.bincount(sibships)
    opposites = np.empty_like(by_rank)
    opposites[by_rank] = by_rank[(2 * sizes.cumsum() - sizes - 1).repeat(sizes) - np.arange(len(scores))]
    return opposites


def sibling_differences(plain: NullModel, sibships: NDArray[np.int64]) -> dict[str, Any]:
    """The fields of a model whose scores only change sign when a sibship is turned over, which linkage cannot upset."""
    reason = (
        "Each child scores half its difference from the sibling of the opposite rank, so that neither linkage nor "
        "differences between families count."
    )
    scores = (plain.scores - plain.scores[_opposites(plain.scores, sibships)]) / 2
    return plain.values() | {"scores": scores, "kind": "continuous", "adjusted": True, "reasons": [reason]}


def mirrored(permutations: Permutations, scores: Floats, families: NDArray[np.int64]) -> Permutations:
    """In each group the lowest score swaps with the highest, and so on inward, on one coin for each family."""
    own, opposites = np.arange(len(scores)), _opposites(scores, permutations.strata)
    pairs = np.column_stack([own, opposites])[own < opposites].ravel()
    # A middle or only child stays put, whichever coin it is given.
    blocks = np.zeros(len(scores), np.int64)
    blocks[pairs] = pd.factorize(families[pairs])[0]
    group_ends = np.append(np.arange(0, len(pairs), 2) + 2, own[len(pairs) :] + 1)
    return replace(permutations, members=np.append(pairs, own[own == opposites]), group_ends=group_ends, blocks=blocks)


def _moved(scores: Floats, groups: NDArray[np.int64]) -> Floats:
    """[sample]: its share of the sum of squares that a shuffle within the groups moves."""
    return (scores - (np.bincount(groups, scores) / np.bincount(groups))[groups]) ** 2


def _shared(first: Floats, second: Floats, sibships: NDArray[np.int64], genotypes: Genotypes) -> Floats:
    """[sibship]: over its pairs of children a and b, first[a] * second[b] times the SNPs at which the two are alike."""
    siblings, n_sibships = np.flatnonzero(np.bincount(sibships)[sibships] > 1), sibships.max() + 1
    rows, products = markers.spread(np.arange(genotypes.n_snps), _SNPS_FOR_SHARING), np.zeros(n_sibships * _CALLS)
    starts, first, second = sibships[siblings] * _CALLS, first[siblings], second[siblings]
    for row in rows:
        slots = starts + genotypes.levels(row)[siblings]
        products += np.bincount(slots, first, len(products)) * np.bincount(slots, second, len(products))
    with_themselves = len(rows) * np.bincount(sibships[siblings], first * second, n_sibships)
    return products.reshape(-1, _CALLS).sum(axis=1) - with_themselves


def _shows_linkage(scores: Floats, sibships: NDArray[np.int64], genotypes: Genotypes) -> bool:
    """Whether siblings whose scores are alike share more genotypes than the others do, as in Haseman-Elston's test."""
    own, ones, sizes = _on_grid(scores - scores.mean()), np.ones(len(scores)), np.bincount(sibships)
    usual = _shared(ones, ones, sibships, genotypes).sum() / (sizes @ (sizes - 1))
    products = np.bincount(sibships, own) ** 2 - np.bincount(sibships, own**2)
    excess = _shared(own, own, sibships, genotypes) - usual * products
    return bool(excess.sum() > _LINKED * np.sqrt(np.square(excess).sum()))


def _held_still(scores: Floats, sibships: NDArray[np.int64], genotypes: Genotypes) -> NDArray[np.bool_]:
    """[sample]: its sibship is one of the fewest without which turning would not lower the scanned SNPs' statistics.

    A genotype's sum of scores in a sibship is a part that turning keeps, plus one whose sign it changes. Their product
    is in proportion to what turning takes from the sum's square, and averages 0 without linkage.
    """
    own = _on_grid(scores - scores.mean())
    opposite = own[_opposites(scores, sibships)]
    lost = _shared(own + opposite, own - opposite, sibships, genotypes)
    least_first = np.argsort(lost, kind="stable")
    return np.isin(sibships, least_first[lost[least_first].cumsum() > 0])


def _set_apart(groups: NDArray[np.int64], chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each chosen sample gets a group of its own."""
    return np.unique(np.where(chosen, groups.max() + 1 + np.arange(len(groups)), groups), return_inverse=True)[1]


def _within(permutations: Permutations, groups: NDArray[np.int64]) -> Permutations:
    return replace(permutations, members=np.argsort(groups, kind="stable"), group_ends=np.bincount(groups).cumsum())


def with_some_held_still(permutations: Permutations, scores: Floats, genotypes: Genotypes) -> Permutations:
    """For groups that are sibships, before they are `mirrored`."""
    sibships = permutations.strata
    return _within(permutations, _set_apart(sibships, _held_still(scores, sibships, genotypes)))


def with_sibships_mirrored(
    permutations: Permutations, scores: Floats, study: Study, only_if_linked: bool
) -> Permutations | None:
    """Each sibship is turned over on its own coin. None if too few could be, or if they need not be.

    A family's founders are shuffled among themselves, so that population structure stays in the null too.
    Those who are alone in their groups share one.
    """
    fid, father, mother = (study.samples[name].to_numpy(object) for name in ("fid", "father", "mother"))
    if not (children := (father != NOBODY) | (mother != NOBODY)).any():
        return None
    sibships, own = pd.factorize(join_ids(fid, father, mother))[0], np.arange(len(scores))
    alone, opposites = np.bincount(sibships)[sibships] == 1, _opposites(scores, sibships)
    siblings = children & ~alone

    def groups_of(paired: NDArray[np.bool_]) -> NDArray[np.int64]:
        # Pairs come first, so that each starts at an even place.
        among_siblings = np.where(paired, np.minimum(own, opposites), len(own) + own)
        keys = np.where(siblings, among_siblings, 2 * len(own) + ~alone * (1 + sibships))
        return np.unique(keys, return_inverse=True)[1]

    paired = siblings & (opposites != own)
    moved = _moved(scores, groups_of(paired))
    by_coin = np.bincount(sibships, moved * siblings)
    # The margins keep a count of whole sibships off the limit, where the last bit of a sum would decide.
    if by_coin.sum() ** 2 <= (_FEWEST_COINS - 1e-6) * (by_coin @ by_coin):
        return None
    if moved.sum() < (_LEAST_MOVED - 1e-6) * _moved(scores, permutations.strata).sum():
        return None
    of_siblings = _set_apart(sibships, ~siblings)
    if only_if_linked and not _shows_linkage(scores, of_siblings, study.genotypes):
        return None
    # Only now, since the stronger the linkage, the worse it would be to fall back on a free shuffle.
    paired &= ~_held_still(scores, of_siblings, study.genotypes)
    blocks = pd.factorize(np.where(paired, sibships, -1 - own))[0]
    return replace(_within(permutations, groups_of(paired)), blocks=blocks)
