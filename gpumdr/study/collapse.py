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
"""Samples. Ward's tree takes quadratic time, so a systematic sample grows it and each profile joins the nearer half."""
OWN_GROUP_SHARE = 0.1
"""Of the samples. So many without any minor allele are a group, which the tree would mix with carriers."""

Profiles = NDArray[np.intp]


def _halves(points: Floats, sizes: NDArray[np.int64], group: Profiles, min_cell: int) -> list[Profiles]:
    """Cut Ward's tree at its top. Branches that are too small gather until they make a group, or else none is cut."""
    from scipy.cluster.hierarchy import to_tree, ward
    from scipy.spatial.distance import cdist, pdist

    if len(group) < 2:
        return []
    n_samples = sizes[group].sum()
    step = -(-n_samples // MOST_IN_TREE)
    leaves = points[group.repeat(sizes[group])[::step]]
    node, apart = to_tree(ward(pdist(leaves))), list[int]()
    while len(apart) * step < min_cell and not node.is_leaf():
        branch, node = sorted((node.left, node.right), key=lambda child: child.count)
        apart += branch.pre_order()
    nearer = cdist(points[group], [leaves[half].mean(axis=0) for half in (apart, node.pre_order())]).argmin(axis=1)
    halves = [group[nearer == side] for side in (0, 1)]
    return halves if min(sizes[half].sum() for half in halves) >= min_cell else []


def _scatter(points: Floats, sizes: NDArray[np.int64]) -> float:
    return float(np.sum(sizes[:, None] * (points - np.average(points, axis=0, weights=sizes)) ** 2))


def cluster(levels: NDArray[np.uint8], min_cell: int) -> NDArray[np.uint8]:
    """[sample]: its group, from the [SNP, sample] levels. Groups are numbered by their load of minor alleles."""
    called = (levels != MISSING).any(axis=0)
    filled = np.ascontiguousarray(np.where(levels == MISSING, 0, levels)[:, called].T)
    _, firsts, profile, sizes = np.unique(filled.view(f"V{len(levels)}")[:, 0], True, True, True)
    profiles, variances = filled[firsts], np.maximum(filled.var(axis=0), 1e-12)
    loads = profiles.sum(axis=1)
    # Carriers of different rare alleles are all equally far apart, and only their loads can order them.
    points = np.column_stack([profiles / np.sqrt(variances), loads / np.sqrt(variances.mean())])

    groups = [np.arange(len(sizes))]
    if loads[0] == 0 and sizes[0] >= OWN_GROUP_SHARE * sizes.sum() and min(sizes[0], sizes[1:].sum()) >= min_cell:
        groups = [groups[0][:1], groups[0][1:]]
    while len(groups) < N_GROUPS:
        groups.sort(key=lambda group: -_scatter(points[group], sizes[group]))
        cuts = ((place, _halves(points, sizes, group, min_cell)) for place, group in enumerate(groups))
        place, halves = next((cut for cut in cuts if cut[1]), (0, []))
        if not halves:
            break
        groups[place : place + 1] = halves

    groups.sort(key=lambda group: np.average(loads[group], weights=sizes[group]))
    numbers, doses = np.empty(len(sizes), np.uint8), np.full(levels.shape[1], MISSING, np.uint8)
    for number, group in enumerate(groups):
        numbers[group] = number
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
