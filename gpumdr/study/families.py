"""Family designs. `--trios` and `--sib-pairs` make matched pairs of rows, and `--sibships` keeps the children."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.columns import Column
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.source import Doses, Indices, Source, chunks
from gpumdr.study import covariates, traits, trios
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Families, Strata, Trait
from gpumdr.study.pedigree import Pedigree
from gpumdr.study.variables import Variables
from gpumdr.words import counted

MOST_SIB_PAIRS = 1_000_000
MOST_SUBGROUPS = 50
FEW_FAMILIES = 12


def check_options(options: StudyOptions) -> None:
    design = "--sibships" if options.sibships else options.matching
    if design and options.strata is not None:
        raise InputError(f"{design} permutes within families. Drop --strata.")


def _note_coins(families: Families, ledger: Ledger) -> None:
    pedigrees = counted(count := families.codes.max() + 1, "separate pedigree")
    ledger.notes.append(f"A permutation tosses one coin for each pedigree, and the study has {pedigrees}.")
    if count < FEW_FAMILIES:
        logging.getLogger("gpumdr").warning(
            "With only %s, a family design can hardly give a small p-value. A plain scan allows for relatives too.",
            pedigrees,
        )


def sibships(source: Source, kept: Mask, ledger: Ledger) -> tuple[Strata, Families]:
    """Drops all but the children from `kept`."""
    pedigree = Pedigree.of(source.samples)
    ledger.drop("samples", kept, ~pedigree.children, "without two listed parents")
    codes = pedigree.sibships(np.flatnonzero(kept))
    if len(np.unique(codes)) == len(codes):
        raise InputError(
            f"--sibships found no siblings in {source.samples.origin}. It needs each child's father and mother, by "
            "IID within its family, although the parents need no genotypes."
        )
    families = Families(pedigree.families(np.flatnonzero(kept)))
    _note_coins(families, ledger)
    return Strata(codes, "sibships", whole=True), families


def _discordant_sibs(pedigree: Pedigree, affected: Mask, unaffected: Mask) -> Indices:
    """[affected or unaffected, pair]"""
    rows = np.flatnonzero(pedigree.children & (affected | unaffected))
    children = pd.DataFrame({"row": rows, "sibship": pedigree.sibships(rows)})
    sides = children[affected[rows]], children[unaffected[rows]]
    sizes = [np.bincount(side["sibship"], minlength=len(rows)) for side in sides]
    if (count := sizes[0] @ sizes[1]) > MOST_SIB_PAIRS:
        raise InputError(
            f"--sib-pairs makes {count:,} pairs, and the limit is {MOST_SIB_PAIRS:,}. Use --sibships instead."
        )
    return pd.merge(*sides, on="sibship")[["row_x", "row_y"]].to_numpy(np.intp).T


def _subgroups(column: Column, rows: Indices) -> NDArray[np.int64]:
    codes = pd.factorize(column.categories()[0][rows])[0]
    if not 1 < (count := codes.max() + 1) <= MOST_SUBGROUPS:
        raise InputError(
            f"The {column} has {counted(count, 'value')} among the affected children, but --subgroup-name needs "
            f"from 2 to {MOST_SUBGROUPS}."
        )
    return codes


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each child with its pseudo-control, and then each affected child with each unaffected sibling."""

    rows: Indices
    """[2 pair + side]: its row in the input. A pseudo-control has its child's."""
    n_trios: int
    parents: Indices
    """[father or mother, trio]: rows in the input. There are none if the parents have tables of their own."""
    families: Families

    @classmethod
    def find(cls, source: Source, variables: Variables, typed: Mask, options: StudyOptions, ledger: Ledger) -> Pairs:
        pedigree, outcome = Pedigree.of(source.samples), variables.trait.outcome
        scored = variables.trait.kind != "binary" or bool(variables.covariates)
        if scored and options.sib_pairs:
            raise InputError(
                "--sib-pairs needs a binary trait, and takes no covariates. For other studies of siblings, "
                "use --sibships."
            )
        complete = typed.copy()
        variables.drop_incomplete(complete, Ledger())
        leading = complete if scored else complete & (outcome == 1)
        if variables.subgroup:
            leading = leading & ~variables.subgroup.missing
        if source.parents:
            trios.check_tables(source)
        in_trio = leading if source.parents else leading & pedigree.with_parents_among(typed)
        children = np.flatnonzero(in_trio & options.trios)
        sibs = _discordant_sibs(pedigree, leading & options.sib_pairs, complete & (outcome == 0))
        rows = np.hstack([[children, children], sibs]).T.ravel()
        subgroups = _subgroups(variables.subgroup, rows[::2]).repeat(2) if variables.subgroup and len(rows) else None
        parents = pedigree.parents[:, children[:0] if source.parents else children]
        pairs = cls(rows, len(children), parents, Families(pedigree.families(rows), subgroups, scored))
        pairs._report(source.samples.origin, typed, options, ledger)
        return pairs

    def _report(self, origin: str, typed: Mask, options: StudyOptions, ledger: Ledger) -> None:
        n_sib_pairs, scored = len(self.rows) // 2 - self.n_trios, self.families.scored
        found = [f"{counted(self.n_trios, 'sample' if scored else 'affected sample')} with both parents"]
        found = found * options.trios + [f"{counted(n_sib_pairs, 'discordant sib pair')}"] * options.sib_pairs
        if len(self.rows) < 4:
            raise InputError(
                f"{options.matching} found {' and '.join(found)} in {origin}. It needs each child's trait, and "
                "its father and mother by IID within its family."
            )
        unused = "in no trio with " + ("a child's trait" if scored else "an affected child")
        ledger.count("samples", "in no pair" if options.sib_pairs else unused, typed.sum() - len(self._members))
        ledger.notes.append(
            f"Found {' and '.join(found)}. Each makes a pair, which a missing call or Mendel error drops at its SNP."
        )
        _note_coins(self.families, ledger)

    @property
    def _members(self) -> Indices:
        return np.union1d(self.rows, self.parents)

    @property
    def strata(self) -> Strata:
        name = "case and pseudo-control pairs" if 2 * self.n_trios == len(self.rows) else "matched pairs of relatives"
        return Strata(np.arange(len(self.rows)) // 2, name)

    def samples(self, source: Source) -> pd.DataFrame:
        frame = source.samples.frame(self.rows)
        frame.loc[1 : 2 * self.n_trios - 1 : 2, "iid"] += "_pseudo"
        return frame

    def trait_and_covariates(self, variables: Variables, ledger: Ledger) -> tuple[Trait, pd.DataFrame]:
        trait, column, leading = variables.trait, variables.trait_column, self.rows[::2]
        if not self.families.scored:
            trait = replace(trait, outcome=np.tile([1.0, 0.0], len(leading)))
            ledger.notes.append(traits.describe(trait, column))
            return trait, pd.DataFrame(index=pd.RangeIndex(len(self.rows)))
        if trait.kind == "binary" and trait.outcome[leading].all():
            raise InputError("Every child is affected, and shares its covariates with its pseudo-control. Drop them.")
        ledger.notes.append(traits.describe(traits.select(trait, leading, column), column))
        design = covariates.build_design(variables.covariates, leading, ledger)
        return traits.select(trait, self.rows, column), design.loc[design.index.repeat(2)].reset_index(drop=True)

    def stream(self, source: Source, snps: Indices) -> Iterator[tuple[Indices, Doses]]:
        """A pair is missing as a whole, which keeps its two sides exchangeable."""
        members, in_trios = self._members, slice(self.n_trios)
        places, parents = np.searchsorted(members, self.rows), np.searchsorted(members, self.parents)
        for chunk, read in source.stream(snps, members):
            beside = source.parents(chunk, members) if source.parents else None
            # Large sibships make far more rows than were read.
            for part in chunks(np.arange(len(chunk)), len(self.rows)):
                doses = read[part]
                first, second = doses.take(places[::2], axis=1), doses.take(places[1::2], axis=1)
                if beside:
                    father, mother = (table[part].take(places[::2][in_trios], axis=1) for table in beside)
                else:
                    father, mother = (doses.take(parent, axis=1) for parent in parents)
                second[:, in_trios] = trios.pseudo_controls(father, mother, first[:, in_trios])
                lost = (np.maximum(first, second) == MISSING) * np.uint8(MISSING)
                yield chunk[part], np.stack([first | lost, second | lost], axis=-1).reshape(len(part), -1)
