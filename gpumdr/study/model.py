"""A study as measured: what every later layer knows about the user's data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpumdr.study.genotypes import MISSING, Genotypes

Chunks = Iterator[tuple[pd.DataFrame, Genotypes]]
Background = Callable[[str], Chunks]
"""Yields all of a chromosome's SNPs in the input, scanned or not, in chunks over the analysed samples."""
LEVELS_OF = "levels of "
"""With a factor's name, a column of `Study.samples`. There it follows its samples through any selection."""


@dataclass(frozen=True, eq=False)
class Trait:
    name: str
    kind: str
    """binary, continuous, survival or ordinal."""
    outcome: NDArray[np.float64]
    """As measured: 0 or 1, the value, the time, or the class counted from 0."""
    event: NDArray[np.bool_] | None = None
    coding: str = ""
    """How the file's values were read, in words."""
    parts: NDArray[np.float64] | None = None
    """[sample, trait]: the residuals of the traits that `--combine` made this one of."""


class Strata(NamedTuple):
    """Groups that the design of the study sets, and that a permutation must not mix."""

    codes: NDArray[np.int64]
    """[sample]"""
    name: str
    origin: str = ""
    """The column that gave them, as a message names it."""
    whole: bool = False
    """Folds keep each together, and samples that are alone in theirs are never pooled."""


class Families(NamedTuple):
    """The pedigrees of a family design. The two rows of a matched pair follow each other."""

    codes: NDArray[np.int64]
    """[sample]: its pedigree, numbered from 0. A permutation swaps all of a pedigree's pairs, or none."""
    subgroups: NDArray[np.int64] | None = None
    """[sample]"""
    scored: bool = False
    """A pseudo-control has its child's trait and covariates, until the null model gives each a score."""

    def among(self, samples: NDArray[np.intp]) -> Families:
        subgroups = None if self.subgroups is None else self.subgroups[samples]
        return self._replace(codes=pd.factorize(self.codes[samples])[0], subgroups=subgroups)


@dataclass(frozen=True, eq=False)
class Genome:
    """All SNPs of the input, scanned or not. Relatedness is measured on them, whatever the filters leave."""

    snps: pd.DataFrame
    """id and chr, in file order."""
    readable: NDArray[np.bool_]
    """[SNP]"""
    read: Callable[[NDArray[np.intp]], Chunks]
    """Yields the SNPs in these ascending rows, over the analysed samples."""
    sample_rows: NDArray[np.intp]
    """[sample]: its row in the input."""
    n_input_samples: int


@dataclass(frozen=True, eq=False)
class Study:
    genotypes: Genotypes
    """The scanned SNPs in file order, then any `--env-name` factors, over the analysed samples."""
    snps: pd.DataFrame
    """A row for each row of `genotypes`.

    id, chr ("0" if unplaced), pos (0 if unknown), allele1 (counted), allele0 (the other), and labels: None
    for a SNP, and for a factor the names of its doses 0, 1 and 2. With `--genes` also gene: its genes between
    commas, or None.
    """
    samples: pd.DataFrame
    """fid, iid, father, mother and sex, in file order. Then the columns that `wide_factors` reads."""
    trait: Trait
    covariates: pd.DataFrame
    """Numeric and of full rank beside an intercept, which is left out. It may have no columns."""
    background: Background
    strata: Strata | None = None
    matched: bool = False
    """The strata are pairs of a case and its pseudo-control or sibling, which folds must keep together."""
    required: NDArray[np.bool_] | None = None
    """[SNP]: a combination must hold one of these."""
    dropped: dict[str, dict[str, int]] = field(default_factory=lambda: {"samples": {}, "snps": {}})
    """Counts by reason."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the input was read."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """A digest of each input file, by path."""
    genome: Genome | None = None
    """None if the scanned SNPs are all there is."""
    families: Families | None = None
    """Without them, each matched pair is a family of its own."""
    read_dosages: Callable[[ArrayLike], NDArray[np.float64]] | None = None
    """None if the calls are all there is."""
    other_traits: tuple[Trait, ...] = ()
    """Over the same samples, until `--combine` joins them with `trait`."""
    against: NDArray[np.bool_] | None = None
    """[SNP]: a pair has one of these and another that is `required`. Every SNP is then at least one of the two."""

    @cached_property
    def wide_factors(self) -> dict[int, pd.Categorical]:
        """By row, the factors of more than three levels. `genotypes` holds their third and later levels as one."""
        names = self.snps["id"].to_numpy(object)
        columns = {int(row): LEVELS_OF + names[row] for row in np.flatnonzero(self.snps["labels"].notna())}
        return {row: pd.Categorical(self.samples[name]) for row, name in columns.items() if name in self.samples}

    def dosages(self, rows: ArrayLike) -> NDArray[np.float64]:
        """[..., sample]: copies of allele 1 as imputed or called, an exposure as measured, and NaN if missing.

        It may read the input again, so ask for all rows at once.
        """
        if self.read_dosages:
            return self.read_dosages(rows)
        doses = self.genotypes.doses(rows)
        return np.where(doses == MISSING, np.nan, doses)
