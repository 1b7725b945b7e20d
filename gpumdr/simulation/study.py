"""`gpumdr.simulate`: a study with planted models, in memory or as PLINK files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.readers.limits import too_large
from gpumdr.resources import available_memory
from gpumdr.results.files import check_destination
from gpumdr.simulation.design import StudyDesign, synthetic_design, synthetic_size
from gpumdr.simulation.files import check_space, suffixes, write_study
from gpumdr.simulation.real import real_design
from gpumdr.study.genotypes import Genotypes, words_for
from gpumdr.study.model import Study, Trait


@dataclass(frozen=True, eq=False)
class SimulatedStudy(Study):
    truth: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each planted model, as in PREFIX.truth.tsv."""
    pheno: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each sample, as in PREFIX.pheno."""


def _check_memory(n_samples: int, n_snps: int) -> None:
    if (needed := 16 * n_snps * words_for(n_samples)) > (budget := available_memory()):
        raise too_large("The simulated genotypes", needed, budget, "stream them to files with `out`")


def _pack(design: StudyDesign) -> Genotypes:
    n_snps, n_samples = len(design.snps), len(design.samples)
    _check_memory(n_samples, n_snps)
    planes, flipped = np.empty((n_snps, 2, words_for(n_samples)), np.uint64), np.empty(n_snps, bool)
    start = 0
    for doses in design.chunks():
        chunk, rows = Genotypes.from_doses(doses), slice(start, start + len(doses))
        planes[rows], flipped[rows], start = chunk.planes, chunk.flipped, rows.stop
    return Genotypes(planes, flipped, n_samples)


def _trait(design: StudyDesign) -> Trait:
    values, event = design.outcome.values, design.outcome.event
    if event is None:
        return Trait("trait", design.options.trait, values, coding="simulated")
    return Trait("time", "survival", values, event=event, coding="simulated")


def in_memory(design: StudyDesign) -> SimulatedStudy:
    genotypes, snps = _pack(design), design.snps.assign(labels=None)
    varies = (genotypes.level_counts[:, :3] > 0).sum(axis=1) > 1
    dropped = {} if varies.all() else {"without variation": int((~varies).sum())}

    def select(kept: Any) -> tuple[pd.DataFrame, Genotypes]:
        chosen = Genotypes(genotypes.planes[kept], genotypes.flipped[kept], genotypes.n_samples)
        return snps[kept].reset_index(drop=True), chosen

    def background(chromosome: str) -> Iterator[tuple[pd.DataFrame, Genotypes]]:
        yield select((snps["chr"] == chromosome).to_numpy())

    if not varies.any():
        raise InputError("No simulated SNP varies. Add --samples, or raise --maf.")
    if dropped:
        snps, genotypes = select(varies)
    everyone = np.arange(len(design.samples))
    return SimulatedStudy(
        genotypes,
        snps,
        design.samples.frame(everyone),
        _trait(design),
        pd.DataFrame(index=range(len(everyone))),
        background,
        dropped={"samples": {}, "snps": dropped},
        truth=design.truth(),
        pheno=design.pheno(),
    )


def design_of(options: SimulateOptions) -> StudyDesign:
    return real_design(options) if options.genotypes else synthetic_design(options)


def simulate(options: SimulateOptions) -> SimulatedStudy:
    if not options.genotypes:
        _check_memory(*synthetic_size(options))
    return in_memory(design_of(options))


def simulate_to_files(options: SimulateOptions, out: Path) -> pd.DataFrame:
    """Returns the planted models."""
    # A model may be a file. Real genotypes show their files, and their size, only once they are open.
    check_destination(out, options.force or bool(options.genotypes), options.model, suffixes(options))
    if not options.genotypes:
        check_space(*synthetic_size(options), out)
    design = design_of(options)
    check_destination(out, options.force, design.inputs, suffixes(options))
    write_study(design, out)
    return design.truth()
