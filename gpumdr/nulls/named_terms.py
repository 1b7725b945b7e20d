"""The fixed terms that the user asks the null model for: `--pcs` and `--condition`."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls.markers import genome_of
from gpumdr.options.null_model import NullOptions
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.lists import listed_names
from gpumdr.study.covariates import MAX_TERMS
from gpumdr.study.model import Study

Terms = dict[str, Floats]
"""[sample] by name."""


def snp_terms(name: str, levels: NDArray[np.uint8]) -> Terms:
    """A codominant effect, and a mean of their own for any missing calls."""
    labels = {1: "heterozygous", 2: "minor homozygous", 3: "missing"}
    return {f"{name} {label}": (levels == level) * 1.0 for level, label in labels.items() if (levels == level).any()}


def named_terms(study: Study, options: NullOptions, n_threads: int) -> tuple[Terms, list[str]]:
    """The terms, and notes for the user."""
    terms: Terms = {}
    notes = []
    if options.pcs:
        from gpumdr.nulls.components import principal_components

        components, origin = principal_components(study, options.pcs, n_threads)
        for number, component in enumerate(components.T, 1):
            terms[f"PC{number}" + " (computed)" * (f"PC{number}" in study.covariates)] = component
        notes.append(f"The principal components come from {origin}.")
    if options.condition is not None:
        conditioned, unknown = _conditioned(study, options.condition)
        terms, notes = terms | conditioned, notes + unknown
    return terms, notes


def _conditioned(study: Study, listed: Path | tuple[str, ...]) -> tuple[Terms, list[str]]:
    genome, ledger = genome_of(study), Ledger()
    known = pd.Index(genome.snps["id"][genome.readable], dtype=object)
    names = listed_names(listed, "--condition", known, "the input", ledger)
    rows = np.flatnonzero(genome.snps["id"].isin(names).to_numpy() & genome.readable)
    if len(rows) > (most := min(MAX_TERMS, study.genotypes.n_samples // 2) // 3):
        raise InputError(f"--condition names {len(rows):,} SNPs, and this study allows {most:,}. List fewer.")
    terms: Terms = {}
    for snps, genotypes in genome.read(rows):
        for row, name in enumerate(snps["id"]):
            for label, values in snp_terms(name, genotypes.levels(row)).items():
                terms[label if label not in terms else f"{label} ({len(terms)})"] = values
    return terms, ledger.notes
