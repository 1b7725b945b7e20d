"""What text tables and frames share: telling ids, the trait and covariates from the genotypes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls
from gpumdr.readers.columns import TEXT, Column, as_words
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ids import IdColumns, are_row_numbers, counts_rows, plain, which_ids
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.plink import pedigree
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet, meant
from gpumdr.readers.source import Doses, Indices, Source, Stream, as_slice, chunks, snp_frame
from gpumdr.readers.trait_files import index_ids, is_row_numbers

_PEDIGREE_HEADER = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
"""How `plink --recode A` starts a table. The first five make a pedigree, whatever follows."""
_LEADING = 8
"""Unnamed ids are looked for in this many columns, and in the last."""
TRAIT_HEADERS = {"y", "class", "trait", "pheno", "phenotype", "status", "response", "outcome", "target"}
TRAIT_HEADERS |= {"case", "casecontrol", "affected", "affection", "disease", "label"}
_NEVER_SNPS = (TRAIT_HEADERS - {"y"}) | {"sex", "gender", "event", "smoke", "smoker", "smoking", "batch"}
_NEVER_SNPS |= {"cens", "censor", "censored", "censoring", "dead", "death", "died"}
"""Columns of these names often hold 0, 1 and 2, and would pass for SNPs."""


def named_columns(header: list[str], options: StudyOptions) -> set[int]:
    """The columns that options name."""
    named = meant(options.named_columns, header)
    return {index for index, name in enumerate(header) if name in named}


def _named_ids(header: list[str], options: StudyOptions) -> IdColumns | None:
    """A trait may be called `patient`."""
    trait = meant([options.pheno_name], header)
    return IdColumns.named(["?" if name in trait else name for name in header], options.id_name)


def side_columns(header: list[str], options: StudyOptions) -> list[int]:
    """The columns that may turn out not to be genotypes, so that a reader must keep their text."""
    ids = [position for position in _named_ids(header, options) or () if position is not None]
    return sorted({*range(min(_LEADING + 1, len(header))), len(header) - 1, *ids} | named_columns(header, options))


@dataclass(frozen=True, eq=False)
class Grid:
    """A table with a row for each sample."""

    origin: str
    header: list[str]
    codes: calls.Codes
    """[sample, column]"""
    spellings: calls.Spellings
    side: dict[int, Any]
    """The values of the `side_columns`. A bare array has none."""
    describe: Callable[[int, int], str]
    """Given a row and a column, says where that cell is and what it holds."""
    lines: NDArray[np.int64] | None = None
    index: pd.Index | None = None

    def column(self, position: int) -> Column:
        name = self.header[position]
        return Sheet(self.origin, [name], {name: self.side[position]}).column(name)

    def looks_like_snp(self, position: int) -> bool:
        """Fewer than three genotypes would leave it unclear."""
        seen = np.bincount(self.codes[:, position], minlength=256) > 0
        return not seen[calls.INVALID] and bool(
            seen[:MISSING].sum() + seen[calls.MINUS_ONE] > 2 or seen[calls.MINUS_ONE + 1 :].any()
        )


def _unnamed_ids(grid: Grid, free: list[int], options: StudyOptions) -> IdColumns | None:
    """A leading column of distinct words. Whole numbers serve if they cannot be the table's own trait."""
    numbered = []
    for position in free:
        column = grid.column(position)
        words = as_words(column.values)
        row_names = not grid.header[position]
        if len(set(words)) == len(words) > 2 or row_names:
            if not column.is_numeric:
                return IdColumns(None, position)
            trait_is_elsewhere = options.pheno is not None or (position == 0 and options.pheno_name is not None)
            if row_names or (trait_is_elsewhere and all(word.isdecimal() for word in words)):
                numbered.append(position)
        if 2 * np.sum(grid.codes[:, position] == calls.INVALID) < len(words):
            break
    counting = [counts_rows(as_words(grid.side[position])) for position in numbered[:2]]
    if counting == [True, False] and grid.header[numbered[0]]:
        raise which_ids(grid.origin, *(grid.header[position] for position in numbered[:2]))
    # Beside another such column, numbered row names are what is left of a frame that was sorted or cut.
    return IdColumns(None, numbered[len(numbered) > 1 and not grid.header[numbered[0]]]) if numbered else None


def _find_samples(grid: Grid, named: set[int], options: StudyOptions) -> tuple[Samples, set[int], dict[str, Any]]:
    """The samples, the columns that describe them, and those among them that options may name."""
    header = grid.header
    if grid.side and [name.upper() for name in header[:5]] == _PEDIGREE_HEADER[:5]:
        if any(name.endswith("_HET") for name in header[6:8]):
            raise InputError(f"{grid.origin} has the dominance columns of `--recode AD`. Use `plink --recode A`.")
        samples, data = pedigree(grid.origin, {name: grid.side[k] for k, name in enumerate(_PEDIGREE_HEADER[:5])})
        return samples, set(range(5)), data
    describing = {0} if grid.side and 0 not in named and are_row_numbers(header[0], as_words(grid.side[0])) else set()
    ids = _named_ids(header, options) if grid.side else None
    if not ids and (grid.index is None or is_row_numbers(grid.index)):
        free = [k for k in grid.side if k not in named | describing]
        # At the end only words serve, since numbers there are more likely a trait.
        ids = _unnamed_ids(grid, free[:_LEADING], options) or _unnamed_ids(grid, free[-1:], StudyOptions())
    if ids:
        fid = as_words(grid.side[ids.fid]) if ids.fid in grid.side else None
        samples = Samples.of(grid.origin, as_words(grid.side[ids.iid]), fid)
        describing |= {k for k in ids if k in grid.side}
        if not header[0] or (0 not in named and len(samples) > 3 and counts_rows(as_words(grid.side[0]))):
            describing.add(0)
        return replace(samples, id_header=plain(header[ids.iid])), describing, {}
    if grid.index is not None and not is_row_numbers(grid.index):
        fid, iid = index_ids(grid.index)
        return Samples.of(grid.origin, iid, fid), describing, {}
    return Samples.numbered(grid.origin, len(grid.codes)), describing, {}


def _find_trait(grid: Grid, ends: list[int]) -> int:
    """MB-MDR and R put the trait first; MDR and GAMETES put it last."""
    by_name = [position for position in ends if plain(grid.header[position]) in TRAIT_HEADERS]
    if len(by_name) == 1:
        return by_name[0]
    # Values alone settle it only if one end is surely a SNP and the other surely not. A column of 0 and 1
    # could be either.
    others = [position for position in ends if not grid.looks_like_snp(position)]
    if len(others) == 1 and not by_name:
        column, codes = grid.column(others[0]), grid.codes[:, others[0]]
        names = column.categories()[1]
        could_be_trait = (column.is_numeric and not counts_rows(column.values.astype(TEXT))) or len(names) == 2
        if could_be_trait and 2 * np.sum(codes == calls.INVALID) > np.sum(codes != MISSING):
            return others[0]
    choices = " or ".join(repr(grid.header[position]) for position in ends)
    raise InputError(
        f"It is not clear which column of {grid.origin} is the trait: {choices}, or another. "
        "Name it with --pheno-name, or give a trait file with --pheno."
    )


def _refuse_unnamed_event(grid: Grid, trait: int, guessed: bool, candidate: NDArray[np.bool_]) -> None:
    """MB-MDR's survival tables have the time and then the event, whose 0 and 1 would pass for a SNP."""
    event, name = trait + 1, plain(grid.header[trait])
    if event not in grid.side or not candidate[event] or not np.isin(grid.codes[:, event], (0, 1, MISSING)).all():
        return
    if (name in ("t", "time") and plain(grid.header[event]) == "e") or (guessed and name not in TRAIT_HEADERS):
        raise InputError(
            f"{grid.header[trait]!r} and {grid.header[event]!r} in {grid.origin} look like a survival time and its "
            f"event. If so, add --pheno-name {grid.header[trait]} --event-name {grid.header[event]}. If not, add "
            f"--pheno-name {grid.header[trait]} --trait continuous (or binary)."
        )


def why_not_snp(grid: Grid, position: int) -> str:
    rows = np.flatnonzero(grid.codes[:, position] == calls.INVALID)
    if rows.size:
        return f"{grid.describe(rows[0], position)}, but a SNP holds {calls.SPELLINGS}, with two alleles in all"
    if plain(grid.header[position]) in _NEVER_SNPS:
        return "the name suggests a trait or covariate"
    return "it holds numbers, where the other SNPs hold letters"


def stream_of(codes: calls.Codes, positions: Indices) -> Stream:
    def stream(snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Doses]]:
        # A narrow chunk would use few bytes of each cache line that it reads.
        for chunk in chunks(snps, len(codes), least=32):
            yield chunk, codes[:, as_slice(positions[chunk])][as_slice(samples)].T.copy()

    return stream


def to_source(grid: Grid, options: StudyOptions, ledger: Ledger) -> Source:
    header = grid.header
    named = named_columns(header, options) if grid.side else set()
    samples, describing, data = _find_samples(grid, named, options)
    candidate = np.ones(len(header), bool)
    candidate[list(named | describing)] = False
    ledger.require("snps", int(candidate.sum()), 1, grid.origin)
    ends = [k for k in sorted({*np.flatnonzero(candidate)[[0, -1]].tolist()}) if k in grid.side]
    trait = None
    if options.pheno is None and options.pheno_name is None and ends:
        trait = _find_trait(grid, ends)
        named.add(trait)
    else:
        for position in ends:
            if plain(header[position]) in TRAIT_HEADERS:
                ledger.notes.append(f"Column {header[position]!r} of {grid.origin} is a trait, not a SNP.")
                candidate[position] = False
    candidate[list(named)] = False
    own_trait = next((header.index(name) for name in meant([options.pheno_name], header)), trait)
    if own_trait is not None and not (options.event_name or options.trait):
        _refuse_unnamed_event(grid, own_trait, trait is not None, candidate)

    allele1, allele0, paired, valid = calls.decode(grid.codes, grid.spellings, candidate, grid.origin, ledger)
    if 2 * np.sum(paired & candidate) > np.sum(valid & candidate):
        numbers = np.flatnonzero(valid & ~paired)
        valid[numbers] = grid.codes[:, numbers].min(axis=0) == MISSING
    valid &= [name.lower() not in _NEVER_SNPS for name in header]
    strays = {header[k]: partial(why_not_snp, grid, k) for k in np.flatnonzero(candidate & ~valid).tolist()}
    positions = np.flatnonzero(candidate & valid)
    snps = snp_frame(np.array(header, object)[positions], "0", 0, allele1[positions], allele0[positions])

    columns = {header[position]: grid.side[position] for position in sorted(named)} | data
    layout = "pedigree" if data and [name.upper() for name in header[:6]] == _PEDIGREE_HEADER else "table"
    trait_name = None if trait is None else header[trait]
    sheet = Sheet(
        grid.origin, header if grid.side else [], columns, grid.lines, None, layout, trait_name, header=header
    )
    stream = stream_of(grid.codes, positions)
    return Source(grid.origin, samples, snps, stream, sheet, strays=dict(strays), index=grid.index)
