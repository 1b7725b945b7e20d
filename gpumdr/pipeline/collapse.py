"""`--collapse`: scan genes in place of SNPs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr import methods
from gpumdr.analyses.best_in_gene import BestInGene
from gpumdr.errors import InputError
from gpumdr.nulls.markers import genome_of
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.permutations import Permutations
from gpumdr.options.method import MethodOptions
from gpumdr.study.collapse import cluster, with_genes_as_factors
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study
from gpumdr.tables.by_sample import BySample
from gpumdr.words import counted, some

Genes = dict[str, NDArray[np.int32]]
"""Each one's rows of the genotypes."""

MOST_SNPS_FOR_BEST = 1000
"""In one gene. Their pairs take seconds, in every permutation."""


class Collapsed(NamedTuple):
    study: Study
    table: pd.DataFrame
    """PREFIX.genes.tsv"""
    notes: list[str]
    rebuild: Callable[[Permutations, int], Genotypes] | None
    """If the factors depend on the trait: those under a permutation."""


def _genes_of(study: Study) -> Genes:
    listed = study.snps["gene"].reset_index(drop=True).dropna().str.split(",").explode()
    return {str(gene): its.index.to_numpy(np.int32) for gene, its in listed.groupby(listed.to_numpy(), sort=False)}


def _best_in_gene(study: Study, null: NullModel, genes: Genes, options: MethodOptions) -> BestInGene:
    if large := [gene for gene, rows in genes.items() if len(rows) > MOST_SNPS_FOR_BEST]:
        raise InputError(
            f"--collapse best takes up to {MOST_SNPS_FOR_BEST:,} SNPs a gene, and there are more in {some(large, 3)}. "
            "Thin them with --prune-r2."
        )
    method = "ordmdr" if null.kind == "ordinal" else "gmdr"
    within = MethodOptions(method=method, order=(1, 2), folds=options.folds or None, seed=options.seed)
    factors = np.flatnonzero(study.snps["labels"].notna()).astype(np.int32)
    return BestInGene(
        study.genotypes, list(genes.values()), factors, BySample.around(methods.choose(study, null, within))
    )


def collapse(study: Study, null: NullModel, options: MethodOptions) -> Collapsed:
    genes, ids = _genes_of(study), study.snps["id"].to_numpy(object)
    if not genes:
        raise InputError("--collapse finds none of the scanned SNPs in a gene. Check --genes and the filters.")
    n_unlisted = int((study.snps["gene"].isna() & study.snps["labels"].isna()).sum())
    notes = [f"Each of {counted(len(genes), 'gene')} is scanned as one factor, in place of its SNPs."]
    notes += [f"Left out {counted(n_unlisted, 'SNP')} in no gene."] * bool(n_unlisted)
    if options.collapse == "cluster":
        assert options.min_cell
        doses = np.array([cluster(study.genotypes.levels(rows), options.min_cell) for rows in genes.values()])
        used, labels, rebuild = list(genes.values()), ("group1", "group2", "group3"), None
    else:
        best = _best_in_gene(study, null, genes, options)
        doses, used = best.choose(np.arange(study.genotypes.n_samples, dtype=np.uint32)[None])
        labels, rebuild = ("L", "H", ""), best.stand_in
        notes.append(
            "Each gene's levels were chosen with the trait. The p-values allow for that, but testing values and "
            "effect sizes are too hopeful."
        )
    # A mixed model goes on measuring relatedness on the SNPs.
    collapsed = with_genes_as_factors(replace(study, genome=genome_of(study)), genes, doses, labels)
    sizes = collapsed.genotypes.level_counts[: len(genes)]
    if flat := [gene for gene, its in zip(genes, sizes[:, :MISSING], strict=True) if np.count_nonzero(its) < 2]:
        notes.append(f"All samples fall in one group for {counted(len(flat), 'gene')}: {some(flat, 3)}.")
    table = collapsed.snps[: len(genes)][["id", "chr", "pos"]].rename(columns={"id": "gene"})
    table["n_snps"] = [len(rows) for rows in genes.values()]
    for dose, label in enumerate(filter(None, labels)):
        table[f"n_{label}"] = (doses == dose).sum(axis=1)
    table["snps_used"] = [",".join(ids[rows]) for rows in used]
    return Collapsed(collapsed, table, notes, rebuild)
