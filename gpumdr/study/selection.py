"""Filters that need no genotypes: lists of samples and SNPs, chromosomes and positions."""

from __future__ import annotations

import shlex

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.lists import listed_samples
from gpumdr.readers.samples import Samples, readable
from gpumdr.readers.source import Source
from gpumdr.study.chromosomes import NOT_AUTOSOMES, Chromosomes
from gpumdr.study.gene_lists import SnpLists
from gpumdr.words import counted, some


def choose_samples(samples: Samples, options: StudyOptions, ledger: Ledger) -> Mask:
    kept = np.ones(len(samples), bool)
    if options.keep:
        ledger.drop("samples", kept, ~listed_samples(options.keep, samples, options.id_name, ledger), "not in --keep")
    if options.remove:
        ledger.drop("samples", kept, listed_samples(options.remove, samples, options.id_name, ledger), "in --remove")
    if not pd.Index(samples.iid).is_unique and (ids := pd.Index(samples.full_ids[kept])).has_duplicates:
        twice = ids[ids.duplicated()].unique()
        note = f"{samples.origin} repeats {counted(len(twice), 'sample id')}. Each row is read as a sample of its own."
        ledger.note_samples(note, f"Repeated in {samples.origin}", map(readable, twice))
    return kept


def _refuse_strays(source: Source, names: list[str]) -> None:
    example = shlex.quote(",".join(names)) if len(names) <= 8 and "," not in "".join(names) else "FILE"
    raise InputError(
        f"{source.name} has {counted(len(names), 'column')} that cannot be scanned as genotypes: "
        f"{some(names, 12)}. In {names[0]!r}, {source.strays[names[0]]()}. Correct that; or name such "
        f"columns in --id-name, --covar-name, --env-name or --pheno-name; or leave them out with --exclude {example}"
    )


def choose_snps(
    source: Source, chromosomes: Chromosomes, lists: SnpLists, options: StudyOptions, ledger: Ledger
) -> Mask:
    kept, strays = np.ones(len(source.snps), bool), list(source.strays)
    for option, given, wanted in (
        ("--extract", options.extract, True),
        ("--exclude", options.exclude, False),
    ):
        if given is not None:
            names, listed = lists.read(given, option, [*source.strays, *source.sheet.names], ledger)
            ledger.drop("snps", kept, listed != wanted, f"not in {option}" if wanted else f"in {option}")
            strays = [name for name in strays if (name in names) == wanted]
    if strays:
        _refuse_strays(source, strays)
    if options.chr:
        ledger.drop("snps", kept, ~chromosomes.chosen(options.chr, source.name), "not in --chr")
    else:
        ledger.drop("snps", kept, chromosomes.on(NOT_AUTOSOMES), "not on autosomes (see --chr)")
    if not options.keep_unplaced and (unplaced := kept & (source.snps["pos"].to_numpy() < 0)).any():
        ledger.drop("snps", kept, unplaced, "with a negative position")
        advice = "PLINK marks SNPs to leave out with a negative position. To scan them, add --keep-unplaced."
        if not kept.any():
            raise InputError(f"No SNP of {source.name} is left. {advice}")
        ledger.notes.append(advice)
    for reason, failing in source.unreadable.items():
        ledger.drop("snps", kept, failing, reason)
    ledger.require("snps", int(kept.sum()), 1, source.name)
    return kept
