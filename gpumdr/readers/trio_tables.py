"""Trios as three tables with the same SNPs and a row for each trio: the children's, and then each parent's."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import table
from gpumdr.readers.doses import MISSING
from gpumdr.readers.grid import TRAIT_HEADERS
from gpumdr.readers.ids import plain
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import filled
from gpumdr.readers.sheets import meant
from gpumdr.readers.source import Doses, Indices, Source
from gpumdr.readers.text import read_rows
from gpumdr.words import some


def are_trio_tables(paths: list[Path]) -> bool:
    """With PLINK's columns of parents, several tables are parts of a genome."""
    if "PAT" in map(str.upper, next(read_rows(paths[0]))[1]):
        return False
    if len(paths) != 3:
        raise InputError(
            f"--trios needs parents, which {paths[0]} does not name. Give three tables: the children's, and then "
            "each parent's. Or give PLINK files, or a table that starts with FID, IID, PAT, MAT and SEX."
        )
    return True


def _rows_in(parent: Source, children: Source) -> Indices:
    """[child]. Ids are used where they name the trio, and so are the same in both tables."""
    if len(parent.samples) != len(children.samples):
        raise InputError(
            f"{children.name} has {len(children.samples):,} rows and {parent.name} has {len(parent.samples):,}, but "
            "each table needs one row for each trio."
        )
    ids, in_order = pd.Index(parent.samples.full_ids), np.arange(len(parent.samples))
    if not (ids.is_unique and parent.samples.named and children.samples.named):
        return in_order
    rows = ids.get_indexer(children.samples.full_ids)
    if (found := rows >= 0).all():
        return rows
    # One mistyped id must not turn a match by id into one by order.
    if 2 * found.sum() > len(rows) and (rows != in_order)[found].any():
        raise InputError(
            f"{parent.name} has most ids of {children.name}, in another order, but lacks "
            f"{some(children.samples.iid[~found], 3)}. Give each trio one id in all three tables."
        )
    return in_order


def _columns_in(parent: Source, children: Source) -> Indices:
    """A parent's further columns are passed over unless they are SNPs."""
    own, theirs = pd.Index(children.snps["id"]), pd.Index(parent.snps["id"])
    if own.equals(theirs):
        return np.arange(len(own))
    for name in (name for name in own if name in parent.strays):
        raise InputError(f"{parent.name} cannot be scanned at {name!r}: {parent.strays[name]()}.")
    # The children's strays are refused later, unless --exclude names them.
    odd = own.symmetric_difference(theirs).difference(list(children.strays))
    if odd.size or not theirs.is_unique:
        raise InputError(
            f"{children.name} and {parent.name} must hold the same SNPs, but differ in "
            f"{some(odd if odd.size else theirs[theirs.duplicated()], 3)}. Name a trait with --pheno-name, "
            "and a covariate with --covar-name."
        )
    return theirs.get_indexer(own)


def _common_alleles(alleles: NDArray[np.object_]) -> NDArray[np.object_]:
    """[counted or other, SNP] from [table, counted or other, SNP]. A table that shows one allele names it twice."""
    counted, other = alleles[0].copy()
    for letters in alleles[1:].reshape(4, -1):
        counted = np.where((counted == other) & (letters != other), letters, counted)
    return np.array([counted, other])


def read(paths: list[Path], options: StudyOptions, ledger: Ledger) -> Source:
    # An empty name keeps the reader from looking for a trait.
    options = replace(options, pheno_name=options.pheno_name or "")
    children, *parents = tables = [table.read(path, options, ledger) for path in paths]
    rows = [np.arange(len(children.samples)), *(_rows_in(parent, children) for parent in parents)]
    columns = [np.arange(len(children.snps)), *(_columns_in(parent, children) for parent in parents)]
    alleles = np.array([t.snps[["allele1", "allele0"]].to_numpy()[at].T for t, at in zip(tables, columns, strict=True)])
    common = _common_alleles(alleles)
    # A column without any call is given the alleles of doses.
    third = (alleles != common[0]) & (alleles != common[1]) & (alleles != "0") & (alleles != "1") & (common[1] != "0")
    if third.any():
        names = children.snps["id"][third.any(axis=(0, 1))]
        raise InputError(f"The three tables have more than two alleles between them at {some(names, 3)}.")
    flipped = alleles[:, 1] != common[1]

    def doses(index: int, snps: Indices, samples: Indices) -> Doses:
        (wanted, order), everyone = np.unique(columns[index][snps], return_inverse=True), rows[0]
        calls = np.concatenate([calls for _, calls in tables[index].stream(wanted, everyone)])
        calls = calls[order].take(rows[index][samples], axis=1)
        return np.where(flipped[index, snps, None] & (calls != MISSING), 2 - calls, calls)

    ids = [f"parent{index} " + tables[index].samples.iid[rows[index]] for index in (1, 2)]
    return replace(
        _with_trait(children, parents[0], options, ledger),
        samples=replace(children.samples, father=ids[0], mother=ids[1]),
        snps=children.snps.assign(allele1=common[0], allele0=common[1]),
        parents=lambda snps, samples: (doses(1, snps, samples), doses(2, snps, samples)),
    )


def _with_trait(children: Source, parent: Source, options: StudyOptions, ledger: Ledger) -> Source:
    if options.pheno is not None or options.pheno_name:
        return children
    sheet = children.sheet
    settled = {*parent.snps["id"], *meant(options.named_columns, sheet.names)}
    settled.update(options.exclude if isinstance(options.exclude, tuple) else ())
    if extra := [n for n in sheet.names if n not in settled and (n in children.strays or plain(n) in TRAIT_HEADERS)]:
        raise InputError(
            f"{children.name} has columns that are no SNPs: {some(extra, 3)}. Name the trait with --pheno-name. "
            f"If every child is affected, pass --exclude {shlex.quote(','.join(extra))}"
        )
    ledger.notes.append(f"No trait is named, so every child of {children.name} counts as affected.")
    data = sheet.data | {"affected": filled("case", len(children.samples))}
    return replace(children, sheet=replace(sheet, data=data, trait_name="affected"))
