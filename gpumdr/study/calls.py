"""The input's SNPs over the analysed samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gpumdr.readers.ledger import Mask
from gpumdr.readers.samples import FEMALE, MALE
from gpumdr.readers.source import Dosages, Doses, Indices, Source, as_dosages
from gpumdr.study.chromosomes import HAPLOID_IN_FEMALES, HAPLOID_IN_MALES, Chromosomes
from gpumdr.study.cohort import Cohort
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Chunks, Genome
from gpumdr.study.quality import Equilibrium


@dataclass(frozen=True, eq=False)
class Calls:
    source: Source
    chromosomes: Chromosomes
    cohort: Cohort

    @cached_property
    def _haploid(self) -> list[tuple[Mask, Mask]]:
        """[SNP] and [sample] of the calls that have one copy."""
        sex = self.source.samples.sex[self.cohort.rows]
        on = self.chromosomes.on
        return [(on(HAPLOID_IN_MALES), sex == MALE), (on(HAPLOID_IN_FEMALES), sex == FEMALE)]

    @cached_property
    def _readable(self) -> Mask:
        return ~np.any([np.zeros(len(self.source.snps), bool), *self.source.unreadable.values()], axis=0)

    def stream(self, snps: Indices) -> Iterator[tuple[Indices, Doses]]:
        if self.cohort.pairs:
            yield from self.cohort.pairs.stream(self.source, snps)
            return
        for chunk, doses in self.source.stream(snps, self.cohort.rows):
            for on, members in self._haploid:
                if on[chunk].any():
                    doses[on[chunk, None] & members & (doses == 1)] = MISSING
            yield chunk, doses

    def dosages(self, snps: Indices) -> Dosages:
        """Pseudo-controls are built from calls, so they have no other dosages."""
        if self.source.dosages and not self.cohort.pairs:
            return np.concatenate([values for _, values in self.source.dosages(snps, self.cohort.rows)])
        return as_dosages(np.concatenate([doses for _, doses in self.stream(snps)]))

    def describe(self, snps: Indices) -> pd.DataFrame:
        frame = self.source.snps.take(snps).reset_index(drop=True)
        return frame.assign(pos=np.maximum(frame["pos"].to_numpy(), 0), labels=None)

    def read(self, snps: Indices) -> Chunks:
        for chunk, doses in self.stream(snps):
            yield self.describe(chunk), Genotypes.from_doses(doses)

    def background(self, chromosome: str) -> Chunks:
        return self.read(np.flatnonzero(self.chromosomes.on([chromosome]) & self._readable))

    def genome(self) -> Genome:
        return Genome(self.source.snps, self._readable, self.read, self.cohort.rows, len(self.source.samples))

    def equilibrium(self) -> Equilibrium:
        trait, sex, on = self.cohort.trait, self.source.samples.sex[self.cohort.rows], self.chromosomes.on
        controls = trait.outcome == 0 if trait.kind == "binary" else np.ones(len(sex), bool)
        diploid, shared = (MALE, "Z") if on(["Z"]).any() else (FEMALE, "X")
        return Equilibrium(controls, sex == diploid, on([shared]), on(["Y", "W", "MT"]))
