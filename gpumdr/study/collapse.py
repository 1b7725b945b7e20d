"""Replace each gene's SNPs by one factor, and the clustering that can give it without looking at the trait.

Fouladi R, Bessonov K, Van Lishout F, Van Steen K (2015). Model-based multifactor dimensionality reduction for rare
variant association analysis. Human Heredity 79:157.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study

N_GROUPS = 3
MOST_IN_TREE = 500
"""The commonest profiles. Ward's tree takes quadratic time, so any others join the nearer branch."""

Profiles = NDArray[np.intp]


def _halves(points: Floats, sizes: NDArray[np.int64], group: Profiles, min_cell: int) -> list[Profiles]:
    """Cut Ward's tree at its top. Branches that are too small gather until they make a group, or else none is cut."""
    from scipy.cluster.hierarchy import to_tree, ward
    from scipy.spatial.distance import cdist, pdist

    if len(group) < 2:
        return []
    leaves, others = group[:MOST_IN_TREE], group[MOST_IN_TREE:]
    node, apart = to_tree(ward(pdist(points[leaves]))), leaves[:0]
    while sizes[apart].sum() < min_cell and not node.is_leaf():
        branch, node = sorted((node.left, node.right), key=lambda child: sizes[leaves[child.pre_order()]].sum())
        apart = np.append(apart, leaves[branch.pre_order()])
    halves = [apart, leaves[node.pre_order()]]
    nearer = cdist(points[others], [points[half].mean(axis=0) for half in halves]).argmin(axis=1)
    halves = [np.sort(np.append(half, others[nearer == side])) for side, half in enumerate(halves)]
    return halves if min(sizes[half].sum() for half in halves) >= min_cell else []


def cluster(levels: NDArray[np.uint8], min_cell: int) -> NDArray[np.uint8]:
    """[sample]: its group, from the [SNP, sample] levels. Groups are numbered by their load of minor alleles."""
    called = (levels != MISSING).any(axis=0)
    filled = np.ascontiguousarray(np.where(levels == MISSING, 0, levels)[:, called].T)
    _, firsts, profile, sizes = np.unique(filled.view(f"V{len(levels)}")[:, 0], True, True, True)
    commonest = np.argsort(-sizes, kind="stable")
    profiles, sizes = filled[firsts[commonest]], sizes[commonest]
    spread = filled.std(axis=0)
    points = profiles / np.where(spread > 0, spread, 1)

    groups = [np.arange(len(sizes))]
    # Among rare variants most samples carry none. As one leaf of many, they would be mixed with carriers.
    if N_GROUPS * sizes[0] >= sizes.sum() and min(sizes[0], sizes[1:].sum()) >= min_cell:
        groups = [groups[0][:1], groups[0][1:]]
    while len(groups) < N_GROUPS:
        groups.sort(key=lambda group: -len(group) * points[group].var(axis=0).sum())
        cuts = ((place, _halves(points, sizes, group, min_cell)) for place, group in enumerate(groups))
        place, halves = next((cut for cut in cuts if cut[1]), (0, []))
        if not halves:
            break
        groups[place : place + 1] = halves

    groups.sort(key=lambda group: np.average(profiles[group].sum(axis=1), weights=sizes[group]))
    numbers, doses = np.empty(len(sizes), np.uint8), np.full(levels.shape[1], MISSING, np.uint8)
    for number, group in enumerate(groups):
        numbers[commonest[group]] = number
    doses[called] = numbers[profile]
    return doses


def with_genes_as_factors(
    study: Study, genes: dict[str, NDArray[np.int32]], doses: NDArray[np.uint8], labels: tuple[str, ...]
) -> Study:
    """`genes` gives each one's rows, and `doses` is [gene, sample]. The study's own factors stay, after the genes."""
    factors = np.flatnonzero(study.snps["labels"].notna())
    snps = study.snps.iloc[[rows[0] for rows in genes.values()]]
    names = [tuple(name if dose in row else "" for dose, name in enumerate(labels)) for row in doses]
    snps = snps.assign(id=list(genes), allele1="", allele0="", labels=names, gene=list(genes))

    def by_gene(listed: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
        return None if listed is None else np.append([listed[rows].any() for rows in genes.values()], listed[factors])

    return replace(
        study,
        genotypes=Genotypes.from_doses(np.vstack([doses, study.genotypes.doses(factors)])),
        snps=pd.concat([snps, study.snps.iloc[factors]], ignore_index=True),
        required=by_gene(study.required),
        against=by_gene(study.against),
        read_dosages=None,
    )
