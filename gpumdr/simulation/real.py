"""Plant a trait on a user's real genotypes."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.confirm.linkage import CORRELATED, NEARBY
from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.options.study import StudyOptions
from gpumdr.readers.formats import open_source
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Source
from gpumdr.simulation.design import StudyDesign, given_places, stream
from gpumdr.simulation.genome import Doses
from gpumdr.simulation.models import Model, shapes, sized
from gpumdr.simulation.traits import draw_outcome
from gpumdr.study.chromosomes import Chromosomes
from gpumdr.study.gene_lists import SnpLists
from gpumdr.study.genotypes import MISSING
from gpumdr.study.load import with_standard_names
from gpumdr.study.selection import choose_snps

CANDIDATES = 2000
"""SNPs read to find some of the right frequency."""
CLOSE_ENOUGH = 0.05


@dataclass(frozen=True, eq=False)
class _Panel:
    """The SNPs that a default scan would take, numbered from 0."""

    source: Source
    rows: NDArray[np.intp]
    snps: pd.DataFrame

    def chunks(self, snps: NDArray[np.int64] | slice = slice(None)) -> Iterator[Doses]:
        samples = np.arange(len(self.source.samples))
        return (doses for _, doses in self.source.stream(self.rows[snps], samples))

    def complete(self, snp: int, rng: np.random.Generator) -> Doses:
        """A missing call hides a genotype that still acts, so it is drawn from the SNP's other calls."""
        doses = next(self.chunks(np.array([snp])))[0]
        missing = doses == MISSING
        if len(np.unique(doses[~missing])) < 2:
            raise InputError(f"{self.snps['id'].iloc[snp]} does not vary. Choose other --positions.")
        doses[missing] = rng.choice(doses[~missing], missing.sum())
        return doses


class _Chooser:
    """Picks SNPs at random among those near a frequency, none of them linked to an earlier pick."""

    def __init__(self, panel: _Panel, rng: np.random.Generator) -> None:
        self._panel, self._rng = panel, rng
        self._chosen: dict[int, Doses] = {}
        named = np.flatnonzero(~panel.snps["id"].duplicated(keep=False))
        snps = np.sort(rng.permutation(named)[:CANDIDATES])
        counts = np.zeros((len(snps), 3))
        for row, doses in enumerate(doses for chunk in panel.chunks(snps) for doses in chunk):
            counts[row] = np.bincount(doses, minlength=3)[:3]
        usable = rng.permutation(np.flatnonzero((counts > 0).sum(axis=1) > 1))
        frequencies = counts[usable] @ [0, 0.5, 1] / counts[usable].sum(axis=1)
        self._snps, self._mafs = snps[usable], np.minimum(frequencies, 1 - frequencies)

    def _near_a_pick(self) -> NDArray[np.bool_]:
        snps = self._panel.snps
        chromosomes, positions = snps["chr"].to_numpy()[self._snps], snps["pos"].to_numpy()[self._snps]
        near = np.zeros(len(self._snps), bool)
        for pick in snps.iloc[list(self._chosen)].itertuples():
            near |= (chromosomes == pick.chr) & (abs(positions - pick.pos) <= NEARBY)
        return near

    def pick(self, frequency: float) -> int:
        """Nearby SNPs are a last resort, for a panel of one region."""
        gaps = np.abs(self._mafs - min(frequency, 1 - frequency)).clip(CLOSE_ENOUGH)
        for snp in self._snps[np.lexsort((gaps, self._near_a_pick()))].tolist():
            doses = self._panel.complete(snp, self._rng)
            correlations = [np.corrcoef(doses, other)[0, 1] for other in self._chosen.values()]
            if snp not in self._chosen and all(value**2 <= CORRELATED for value in correlations):
                self._chosen[snp] = doses
                return snp
        raise InputError(
            f"{self._panel.source.name} has too few varying, uncorrelated SNPs for these models. "
            "Plant fewer, or choose them with --positions."
        )


def _adapted(shape: Model, doses: Doses) -> Model:
    """Take the real genotype shares, and count whichever allele is nearer the model's frequency."""
    shares = np.array([np.bincount(row, minlength=3) for row in doses]) / doses.shape[1]
    real = replace(shape, genotype_shares=shares)
    flipped = (real.frequencies > 0.5) != (shape.frequencies > 0.5)
    return replace(real, table=np.flip(shape.table, tuple(np.flatnonzero(flipped).tolist())))


def _open(options: SimulateOptions, ledger: Ledger) -> _Panel:
    defaults = StudyOptions()
    source = open_source(options.genotypes, defaults, ledger)
    chromosomes = Chromosomes(source, defaults, ledger)
    source = with_standard_names(source, chromosomes, ledger)
    lists = SnpLists(source.snps, source.name, chromosomes.name_of, None)
    rows = np.flatnonzero(choose_snps(source, chromosomes, lists, defaults, ledger))
    return _Panel(source, rows, source.snps.take(rows).reset_index(drop=True))


def real_design(options: SimulateOptions) -> StudyDesign:
    ledger, rng = Ledger(), stream(options, "models")
    panel = _open(options, ledger)
    if dropped := ledger.drops_in_words("snps"):
        logging.getLogger("gpumdr").info(re.sub(r" \(see --[\w-]+\)", "", dropped))
    wanted = shapes(options, rng)
    places = given_places(options, wanted, len(panel.snps))
    if places is None:
        chooser = _Chooser(panel, stream(options, "places"))
        places = [np.sort([chooser.pick(frequency) for frequency in shape.frequencies]) for shape in wanted]
    models, cells = [], []
    for index, (shape, snps) in enumerate(zip(wanted, places, strict=True)):
        doses = np.array([panel.complete(snp, rng) for snp in snps])
        models.append(sized(_adapted(shape, doses), options, index, rng))
        cells.append(np.ravel_multi_index(tuple(doses), shape.table.shape))
    samples = panel.source.samples
    outcome = draw_outcome(models, cells, len(samples), options, stream(options, "trait"))
    inputs = (*ledger.fingerprints, panel.source.name)
    return StudyDesign(options, panel.snps, samples, models, places, outcome, panel.chunks, inputs)
