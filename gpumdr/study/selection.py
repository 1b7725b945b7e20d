"""Filters that need no genotypes: lists of samples and SNPs, chromosomes and positions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import NOBODY, IdColumns, Samples, join_ids, readable
from gpumdr.readers.source import Source
from gpumdr.readers.text import read_words
from gpumdr.study.chromosomes import NOT_AUTOSOMES, Chromosomes
from gpumdr.words import counted, some


def _listed_samples(path: Path, samples: Samples, must_match: bool, ledger: Ledger) -> Mask:
    """[sample]: is in a file with FID and IID, or IID alone, on each line."""
    known = set(samples.iid)
    lines = [
        re.split("[,;]", words[0]) if len(words) == 1 and words[0] not in known else words for words in read_words(path)
    ]
    ledger.add_file(path)
    header = IdColumns.find(lines[0] if lines and known.isdisjoint(lines[0]) else [])
    ids = header if header.iid is not None else IdColumns(0, 1)
    lines = lines[header.iid is not None :]
    width = max(ids.positions) + 1
    if header.iid is None and all(len(words) < width for words in lines):
        ids, width = IdColumns(iid=0), 1
    for words in lines:
        if len(words) < width:
            raise InputError(f"{path} has a line with only {some(words)}. Give FID and IID on all lines or none.")
    fid, iid = (np.array([words[index or 0] for words in lines], object) for index in (ids.fid, ids.iid))
    own, theirs = samples.keys(None if ids.fid is None else fid, iid, str(path))
    listed = pd.Index(own).isin(theirs)
    if own is samples.iid and (shared := own[listed & pd.Index(own).duplicated()]).size:
        full = join_ids(samples.fid, samples.iid)[own == shared[0]]
        if len(set(full)) > 1 and NOBODY not in samples.fid[own == shared[0]]:
            raise InputError(f"{path} lists {shared[0]!r}, an IID of several families. Give FID and IID.")
    # A list of samples to remove may well name none of them, but then it is worth a note.
    if not listed.any() and must_match:
        raise samples.no_match(own, theirs, str(path))
    _note_unknown(path, map(readable, theirs[~pd.Index(theirs).isin(own)]), samples.origin, ledger)
    return listed


def _note_unknown(path: Path, unknown: Iterable[str], origin: str, ledger: Ledger) -> None:
    if ids := list(unknown):
        ledger.notes.append(f"{path} lists {counted(len(ids), 'id')} not in {origin}: {some(ids, 3)}.")


def choose_samples(samples: Samples, options: StudyOptions, ledger: Ledger) -> Mask:
    kept = np.ones(len(samples), bool)
    if options.keep:
        ledger.drop("samples", kept, ~_listed_samples(options.keep, samples, True, ledger), "not in --keep")
    if options.remove:
        ledger.drop("samples", kept, _listed_samples(options.remove, samples, False, ledger), "in --remove")
    return kept


def listed_names(given: Path | tuple[str, ...], option: str, known: pd.Index, origin: str, ledger: Ledger) -> set[str]:
    """The ids in a file, or those given in its place."""
    if isinstance(given, Path):
        lines = list(read_words(given))
        # A table's column may have spaces in its name.
        whole = set(known[known.isin([" ".join(words) for words in lines if len(words) > 1])])
        names = [name for words in lines for name in ([" ".join(words)] if " ".join(words) in whole else words)]
        ledger.add_file(given)
    else:
        names = list(given)
    found = set(known[known.isin(names)])
    unknown = [name for name in dict.fromkeys(names) if name not in found]
    if not isinstance(given, Path):
        if unknown:
            raise InputError(f"{option}: there is no such file, and {unknown[0]!r} is not in {origin}.")
        return found
    if not found and option != "--exclude":
        raise InputError(
            f"No id in {given} ({some(names, 3)}) is in {origin} ({some(known, 3)}). "
            f"{option} takes a file with a SNP id on each line."
        )
    _note_unknown(given, unknown, origin, ledger)
    return found


def _refuse_strays(source: Source, names: list[str]) -> None:
    example = ",".join(names) if len(names) <= 8 else "FILE"
    raise InputError(
        f"{source.name} has {counted(len(names), 'column')} that cannot be scanned as genotypes: "
        f"{some(names, 12)}. In {names[0]!r}, {source.strays[names[0]]()}. Correct that; or name such "
        f"columns in --covar-name, --env-name or --pheno-name; or leave them out with --exclude {example}"
    )


def choose_snps(source: Source, chromosomes: Chromosomes, options: StudyOptions, ledger: Ledger) -> Mask:
    kept, strays = np.ones(len(source.snps), bool), list(source.strays)
    for option, given, wanted in (
        ("--extract", options.extract, True),
        ("--exclude", options.exclude, False),
    ):
        if given is not None:
            known = pd.Index([*source.strays, *source.sheet.names], dtype=object)
            known = pd.Index(source.snps["id"], dtype=object).append(known)
            names = listed_names(given, option, known, source.name, ledger)
            reason = f"not in {option}" if wanted else f"in {option}"
            ledger.drop("snps", kept, source.snps["id"].isin(names).to_numpy() != wanted, reason)
            strays = [name for name in strays if (name in names) == wanted]
    if strays:
        _refuse_strays(source, strays)
    if options.chr:
        ledger.drop("snps", kept, ~chromosomes.chosen(options.chr, source.name), "not in --chr")
    else:
        ledger.drop("snps", kept, chromosomes.on(NOT_AUTOSOMES), "not on autosomes (see --chr)")
    ledger.drop("snps", kept, source.snps["pos"].to_numpy() < 0, "with a negative position")
    for reason, failing in source.unreadable.items():
        ledger.drop("snps", kept, failing, reason)
    ledger.require("snps", int(kept.sum()), 1, source.name)
    return kept
