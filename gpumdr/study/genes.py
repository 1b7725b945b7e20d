"""The genes of an input's SNPs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.genes import GeneOptions
from gpumdr.readers.annotation import read_ranges
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.lists import listed_genes
from gpumdr.study.model import Study
from gpumdr.words import counted, some

SEPARATOR = ","
"""Between the genes of one SNP."""

Naming = Callable[[str], str]
"""From any spelling of a chromosome to the study's name for it."""


def within(ranges: pd.DataFrame, snps: pd.DataFrame, naming: Naming) -> pd.DataFrame:
    """The `gene` of a range and the `row` of a SNP, for each SNP in each range. An unplaced SNP is in none."""
    positions, found = snps["pos"].to_numpy(np.int64), [pd.DataFrame({"gene": [], "row": np.empty(0, np.intp)})]
    rows_on = snps.groupby("chr", sort=False).indices
    names = ranges["chr"].map({spelling: naming(spelling) for spelling in ranges["chr"].unique()})
    for chromosome, its in ranges.groupby(names, sort=False):
        if chromosome != "0" and chromosome in rows_on:
            rows = rows_on[chromosome][np.argsort(positions[rows_on[chromosome]], kind="stable")]
            starts = np.searchsorted(positions[rows], its["first"].clip(lower=1))
            counts = np.maximum(np.searchsorted(positions[rows], its["last"], "right") - starts, 0)
            places = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
            found.append(pd.DataFrame({"gene": its["gene"].to_numpy(object).repeat(counts), "row": rows[places]}))
    return pd.concat(found[1:] or found, ignore_index=True).drop_duplicates()


def _spelled_alike(names: Iterable[str]) -> list[str]:
    firsts: dict[str, str] = {}
    pairs = ((firsts.setdefault(normalize("NFKC", name).casefold().rstrip("."), name), name) for name in names)
    return [f"{first} and {name}" for first, name in pairs if first != name]


@dataclass(frozen=True, eq=False)
class Genes:
    names: frozenset[str]
    """All that the file has, with SNPs or without."""
    members: pd.DataFrame
    """A `gene`, and the `row` of one of its SNPs in the input."""

    @classmethod
    def read(cls, options: GeneOptions, snps: pd.DataFrame, naming: Naming, ledger: Ledger) -> Genes | None:
        if (path := options.genes) is None:
            return None
        ranges = read_ranges(path, snps)
        if ranges is None:
            if options.gene_window:
                raise InputError(
                    f"--gene-window widens ranges, but {path} lists SNPs by name. Drop it, or give ranges."
                )
            by_id = listed_genes(path, snps["id"].to_numpy(object))
            members = pd.DataFrame({"gene": snps["id"].map(by_id).to_numpy(object), "row": range(len(snps))}).dropna()
            names = by_id.values()
            # They cannot be refused: in the fly, dl and Dl are two genes.
            if alike := _spelled_alike(members["gene"].unique()):
                ledger.notes.append(f"{path} has names that look alike, and are taken for two genes: {some(alike)}.")
            advice = f"It must be plain BED, GFF3 or GTF, or hold ids such as {some(snps['id'], 1)} with genes."
        else:
            margin = round(1000 * (options.gene_window or 0))
            members = within(ranges.assign(first=ranges["first"] - margin, last=ranges["last"] + margin), snps, naming)
            theirs, ours = (some(table["chr"].unique(), 3) for table in (ranges, snps))
            names = ranges["gene"]
            advice = f"Its chromosomes are {theirs}, and the input's {ours}. Check those, and the genome build."
        if members.empty:
            raise InputError(f"--genes {path} names none of the scanned SNPs. {advice}")
        ledger.add_file(path)
        ledger.notes.append(
            f"{path} puts {members['row'].nunique():,} of the input's {counted(len(snps), 'SNP')} in "
            f"{counted(members['gene'].nunique(), 'gene')}."
        )
        return cls(frozenset(names), members)

    def rows_of(self, names: Collection[str]) -> pd.DataFrame:
        return self.members[self.members["gene"].isin(names)]

    def label(self, snps: pd.DataFrame, rows: NDArray[np.intp]) -> pd.DataFrame:
        """Add the column `gene`. The first of `snps` are these rows of the input, and any others are factors."""
        members = self.members[self.members["row"].isin(rows)]
        labels: dict[int, str] = {}
        for gene, row in zip(members["gene"].tolist(), members["row"].tolist(), strict=True):
            gene = gene.replace(SEPARATOR, ";")
            labels[row] = f"{labels[row]}{SEPARATOR}{gene}" if row in labels else gene
        column = [*map(labels.get, rows.tolist()), *[None] * (len(snps) - len(rows))]
        return snps.assign(gene=pd.Series(column, snps.index, object))


def with_genes(study: Study, options: GeneOptions) -> Study:
    """For a study that was not read from an input."""
    ledger = Ledger(list(study.notes), fingerprints=dict(study.fingerprints))
    if not (genes := Genes.read(options, study.snps, lambda spelling: spelling.removeprefix("chr"), ledger)):
        return study
    snps = genes.label(study.snps, np.arange(len(study.snps)))
    return replace(study, snps=snps, notes=ledger.notes, fingerprints=ledger.fingerprints)
