"""Where the SNPs stand for a search: along a line, in groups, or on the genome."""

from __future__ import annotations

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.search import SearchOptions
from gpumdr.study.genes import SEPARATOR

_CHROMOSOME_SPAN = 2**36
"""Longer than any chromosome."""


def genome_positions(snps: pd.DataFrame) -> NDArray[np.int64]:
    """[SNP]: on one scale for all chromosomes. A SNP without a place is far from every other."""
    placed = ((snps["chr"] != "0") & (snps["pos"] > 0)).to_numpy()
    stretches = np.where(placed, pd.factorize(snps["chr"])[0], -1 - np.arange(len(snps)))
    return stretches * _CHROMOSOME_SPAN + snps["pos"].to_numpy(np.int64)


def arrange(snps: pd.DataFrame, options: SearchOptions, order: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The SNPs along a line, by position and group by group, and each SNP's group. By default it is alone in it."""
    line = np.lexsort((snps["pos"], pd.factorize(snps["chr"])[0])).astype(np.int32)
    groups = np.argsort(line)
    if options.group_size:
        groups, source = groups // options.group_size, f"--group-size {options.group_size}"
    elif options.grouped and options.genes:
        names, source = snps["gene"].str.split(SEPARATOR).str[0].to_numpy(), f"--genes {options.genes}"
        listed = pd.notna(names)
        # A SNP counts for the first of its genes, and a gene stands where its first SNP does.
        groups[listed] = pd.Series(groups[listed]).groupby(names[listed]).transform("min")
        logging.getLogger("gpumdr").info(
            f"{listed.sum():,} of {len(snps):,} SNPs have a gene. SNPs of one gene are not combined."
        )
    else:
        return line, groups
    if (n_groups := len(np.unique(groups))) < order:
        raise InputError(
            f"A model takes its {order} SNPs from different groups, but {source} leaves {n_groups}. "
            "Lower --order, or use smaller groups."
        )
    return line[np.argsort(groups[line], kind="stable")], groups
