"""From a user's input and options to a `Study`. All that can be checked is checked before calls are read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.parsing import public_name
from gpumdr.options.study import ReadingOptions, StudyOptions
from gpumdr.readers.formats import open_source
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import FEMALE, MALE
from gpumdr.readers.source import Doses, Indices, Source
from gpumdr.study import selection, trios
from gpumdr.study.chromosomes import HAPLOID_IN_MALES, Chromosomes
from gpumdr.study.cohort import Cohort, Variables
from gpumdr.study.factors import code_factors
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study
from gpumdr.study.quality import Equilibrium, Store, missing_shares
from gpumdr.words import counted, some


@dataclass(frozen=True, eq=False)
class _Calls:
    """The input's SNPs over the analysed samples."""

    source: Source
    chromosomes: Chromosomes
    cohort: Cohort

    def stream(self, snps: Indices) -> Iterator[tuple[Indices, Doses]]:
        families, rows = self.cohort.trios, self.cohort.rows
        haploid, males = self.chromosomes.on(HAPLOID_IN_MALES), self.source.samples.sex[rows] == MALE
        for chunk, doses in self.source.stream(snps, families.members if families else rows):
            if haploid[chunk].any():
                doses[haploid[chunk, None] & males & (doses == 1)] = MISSING
            yield chunk, families.pairs(doses) if families else doses

    def describe(self, snps: Indices) -> pd.DataFrame:
        frame = self.source.snps.take(snps).reset_index(drop=True)
        return frame.assign(pos=np.maximum(frame["pos"].to_numpy(), 0), labels=None)

    def background(self, chromosome: str) -> Iterator[tuple[pd.DataFrame, Genotypes]]:
        wanted = self.chromosomes.on([chromosome])
        for unreadable in self.source.unreadable.values():
            wanted &= ~unreadable
        for chunk, doses in self.stream(np.flatnonzero(wanted)):
            yield self.describe(chunk), Genotypes.from_doses(doses)

    def equilibrium(self) -> Equilibrium:
        trait, sex = self.cohort.trait, self.source.samples.sex[self.cohort.rows]
        controls = trait.outcome == 0 if trait.kind == "binary" else np.ones(len(sex), bool)
        return Equilibrium(controls, sex == FEMALE, self.chromosomes.on(["X"]), self.chromosomes.on(["Y", "MT"]))


def with_standard_names(source: Source, chromosomes: Chromosomes, ledger: Ledger) -> Source:
    snps = source.snps.assign(chr=chromosomes.names())
    if (unnamed := snps["id"].to_numpy() == ".").any():
        sites = snps.loc[unnamed, ["chr", "pos", "allele0", "allele1"]].itertuples(index=False)
        snps.loc[unnamed, "id"] = [":".join(map(str, site)) for site in sites]
        ledger.notes.append(f"Named {counted(unnamed.sum(), 'SNP')} with the id '.' as chr:pos:ref:alt.")
    return replace(source, snps=snps)


def _choose_cohort(
    source: Source, variables: Variables, snps: Indices, options: StudyOptions, ledger: Ledger
) -> Cohort:
    kept = selection.choose_samples(source.samples, options, ledger)
    if not options.trios:
        variables.drop_incomplete(kept, ledger)
    if options.mind is not None and kept.any():
        failing = np.zeros(len(kept), bool)
        failing[kept] = missing_shares(source.stream, snps, np.flatnonzero(kept)) > options.mind
        ledger.drop("samples", kept, failing, "by --mind")
    return Cohort.of(source, variables, kept, options, ledger)


def _required(listed: set[str], snps: pd.DataFrame, options: StudyOptions, ledger: Ledger) -> Mask | None:
    if options.with_ is None:
        return None
    required = snps["id"].isin(listed).to_numpy()
    if not required.any():
        raise InputError(f"The filters drop every SNP of --with. {ledger.drops_in_words('snps')}")
    if lost := sorted(listed - set(snps["id"][required])):
        ledger.notes.append(f"The filters drop {counted(len(lost), 'SNP')} of --with: {some(lost, 3)}.")
    return required


def _read_genotypes(
    calls: _Calls, chosen: Indices, variables: Variables, options: StudyOptions, ledger: Ledger
) -> tuple[Genotypes, pd.DataFrame, Mask | None]:
    """The scanned SNPs and factors, their description, and those that `--with` lists."""
    source, rows = calls.source, calls.cohort.rows
    factors = code_factors(variables.factors, rows, ledger) if variables.factors else None
    listed: set[str] = set()
    if options.with_ is not None:
        known = pd.Index([*options.env_name, *source.snps["id"]], dtype=object)
        listed = selection.listed_names(options.with_, "--with", known, source.name, ledger)

    store = Store(len(chosen) + len(variables.factors), len(rows), options)
    snps = calls.describe(store.fill(calls.stream(chosen), calls.equilibrium(), options, ledger))
    ledger.require("snps", len(snps), 1, source.name)
    if options.prune_r2 is not None:
        from gpumdr.study.pruning import prune

        kept = prune(store.genotypes(), snps, snps["id"].isin(listed).to_numpy(), options.prune_r2)
        ledger.count("snps", "by --prune-r2", int(np.sum(~kept)))
        store.keep(kept)
        snps = snps[kept].reset_index(drop=True)
    if factors:
        store.append(factors[1].planes, factors[1].flipped)
        snps = pd.concat([snps, factors[0]], ignore_index=True)
    if not snps["id"].is_unique:
        repeated = snps["id"][snps["id"].duplicated()].unique()
        ledger.notes.append(f"SNPs that share an id are scanned as separate SNPs: {some(repeated, 3)}.")
    return store.genotypes(), snps, _required(listed, snps, options, ledger)


def _add_fingerprint(calls: _Calls, genotypes: Genotypes, snps: pd.DataFrame, is_file: bool, ledger: Ledger) -> None:
    """Digest only the scanned calls of a .bed, .pgen or array, so that a few SNPs of many load quickly."""
    parts: list[Any] = [genotypes.planes, genotypes.flipped]
    if not is_file:
        # No other file vouches for the names, or for a trait and covariates within a frame.
        cohort = calls.cohort
        parts += [snps["id"].to_numpy(object), cohort.trait.outcome, cohort.trait.event]
        parts.append(cohort.strata.codes if cohort.strata else None)
        parts.append(cohort.covariates.to_numpy(float))
    ledger.add_arrays(calls.source.name, *(part for part in parts if part is not None))


def _load(given: Any, options: StudyOptions) -> Study:
    ledger = Ledger()
    if options.trios:
        trios.check_options(options)
    source = open_source(given, options, ledger)
    chromosomes = Chromosomes(source.snps["chr"], options.autosome_num, ledger)
    source = with_standard_names(source, chromosomes, ledger)
    variables = Variables.read(source, options, ledger)
    chosen = np.flatnonzero(selection.choose_snps(source, chromosomes, options, ledger))
    if options.trios and chromosomes.on([*HAPLOID_IN_MALES, "MT"])[chosen].any():
        raise InputError("--trios builds pseudo-controls for autosomes only. Leave X, Y and MT out of --chr.")
    if chromosomes.on(HAPLOID_IN_MALES)[chosen].any():
        variables = variables.with_sex(source, ledger)

    cohort = _choose_cohort(source, variables, chosen, options, ledger)
    calls = _Calls(source, chromosomes, cohort)
    genotypes, snps, required = _read_genotypes(calls, chosen, variables, options, ledger)
    if source.name not in ledger.fingerprints:
        _add_fingerprint(calls, genotypes, snps, isinstance(given, str | os.PathLike), ledger)
    ledger.notes += filter(None, map(ledger.drops_in_words, ledger.dropped))
    return Study(
        genotypes,
        snps,
        cohort.samples,
        cohort.trait,
        cohort.covariates,
        calls.background,
        cohort.strata,
        options.trios,
        required,
        ledger.dropped,
        ledger.notes,
        ledger.fingerprints,
    )


def load_study(source: Any, options: StudyOptions) -> Study:
    """Read a path, an array or a frame. A `Study` is returned as it is."""
    if isinstance(source, Study):
        if given := options.given(ReadingOptions):
            raise InputError(
                f"--{public_name(given[0])} applies while a study is read, and this one is ready-made. "
                "Drop it, or write the study to files and scan those."
            )
        return source
    try:
        return _load(source, options)
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
