"""From a user's input and options to a `Study`. All that can be checked is checked before calls are read."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.options.parsing import public_name
from gpumdr.options.study import ReadingOptions, StudyOptions
from gpumdr.readers.columns import Column
from gpumdr.readers.dosages import CERTAIN
from gpumdr.readers.formats import input_paths, open_source
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.progress import Meter
from gpumdr.readers.source import Doses, Indices, Source, as_dosages
from gpumdr.study import families, selection, traits
from gpumdr.study.calls import Calls
from gpumdr.study.chromosomes import HAPLOID_IN_FEMALES, HAPLOID_IN_MALES, Chromosomes
from gpumdr.study.cohort import Cohort
from gpumdr.study.factors import code_factors, is_measured
from gpumdr.study.gene_lists import Partners, SnpLists
from gpumdr.study.genes import Genes, with_genes
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Genome, Study, Trait
from gpumdr.study.quality import Store, missing_shares
from gpumdr.study.variables import Sheets, Variables
from gpumdr.words import counted, some

SizeCheck = Callable[[int, int], None]
"""Given the least number of SNPs that will be scanned, and of those that a combination needs, it may refuse."""

LOW_CALL_RATE = 0.9


class _Scanned(NamedTuple):
    """The SNPs that pass the filters among one set of samples, and then the factors."""

    key: bytes
    genotypes: Genotypes
    snps: pd.DataFrame
    places: Indices
    """[SNP]: its row in the input."""
    genome: Genome
    notes: list[str]
    dropped: dict[str, int]
    wide_factors: dict[str, pd.Categorical]


def with_standard_names(source: Source, chromosomes: Chromosomes, ledger: Ledger) -> Source:
    snps = source.snps.assign(chr=chromosomes.names())
    if (unnamed := snps["id"].to_numpy() == ".").any():
        sites = snps.loc[unnamed, ["chr", "pos", "allele0", "allele1"]].itertuples(index=False)
        snps.loc[unnamed, "id"] = [":".join(map(str, site)) for site in sites]
        ledger.notes.append(f"Named {counted(unnamed.sum(), 'SNP')} with the id '.' as chr:pos:ref:alt.")
    return replace(source, snps=snps)


def _metered(task: str, total: int, chunks: Iterator[tuple[Indices, Doses]]) -> Iterator[tuple[Indices, Doses]]:
    meter = Meter(task, "SNPs", total)
    for snps, doses in chunks:
        yield snps, doses
        meter.add(len(snps))


def _note_quality(source: Source, places: Indices, genotypes: Genotypes, ledger: Ledger) -> None:
    if source.uncertain and (share := source.uncertain(places).mean()):
        ledger.notes.append(
            f"Dosages are scanned as their nearest genotypes; {100 * share:.3g}% of the calls are "
            f"uncertain (more than {CERTAIN} from a whole number)."
        )
    rates = 1 - genotypes.level_counts[: len(places), MISSING] / genotypes.n_samples
    if n_low := int(np.sum(rates < LOW_CALL_RATE)):
        ledger.notes.append(
            f"The call rate is {rates.mean():.1%}, and below {LOW_CALL_RATE:.0%} at {counted(n_low, 'SNP')} (lowest "
            f"{rates.min():.1%}). A combination is tested on the samples that have all its calls. "
            "See --geno and --mind."
        )


def _dosages(calls: Calls, scanned: _Scanned, factors: list[Column], rows: ArrayLike) -> Floats:
    wanted, order = np.unique(rows, return_inverse=True)
    values, n_snps = as_dosages(scanned.genotypes.doses(wanted)).astype(float), len(scanned.places)
    if calls.source.dosages and (snps := wanted[wanted < n_snps]).size:
        # A call that the scan takes for missing stays so, such as a male's heterozygous one on X.
        values[: len(snps)] = np.where(np.isnan(values[: len(snps)]), np.nan, calls.dosages(scanned.places[snps]))
    for row in np.flatnonzero(wanted >= n_snps):
        if is_measured(factor := factors[wanted[row] - n_snps], calls.cohort.rows):
            values[row] = factor.numbers()[calls.cohort.rows]
    return values[order]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


class StudyReader:
    """Opens an input and the files that go with it once, and gives a study for each of its traits."""

    @_readable()
    def __init__(self, given: Any, options: StudyOptions, check_size: SizeCheck | None = None) -> None:
        self._options, self._check_size, self._from_files = options, check_size, bool(input_paths(given))
        self._ledger = ledger = Ledger()
        self._last: _Scanned | None = None
        families.check_options(options)
        source = open_source(given, options, ledger)
        self._chromosomes = chromosomes = Chromosomes(source, options, ledger)
        self._source = source = with_standard_names(source, chromosomes, ledger)
        self._sheets = Sheets.read(source, options, ledger)
        self._genes = Genes.read(options, source.snps, chromosomes.name_of, ledger)
        lists = SnpLists(source.snps, source.name, chromosomes.name_of, self._genes)
        chosen = selection.choose_snps(source, chromosomes, lists, options, ledger)
        self._partners = Partners.read(lists, options, chosen, ledger)
        chromosomes.refuse_doubtful(chosen, source.name)
        self._snps = np.flatnonzero(chosen)
        self._samples = selection.choose_samples(source.samples, options, ledger)
        if options.matching and self._scans([*HAPLOID_IN_MALES, *HAPLOID_IN_FEMALES, "MT"]):
            raise InputError(f"{options.matching} is for autosomes only. Leave the others out of --chr.")
        if (options.maf, options.geno, options.hwe) == (None, None, None):
            self._refuse_too_many(len(self._snps))

    def trait_names(self) -> list[str]:
        """The traits that `--pheno-name` lists, or none if the input's only trait is meant."""
        return self._sheets.trait_names(self._options)

    def check(self, trait_name: str | None = None) -> Trait:
        """Refuse what `study` would in a trait's values and samples, without reading calls, and so without `--mind`."""
        ledger = copy.deepcopy(self._ledger)
        variables = self._variables(trait_name, ledger)
        cohort = self._choose_cohort([variables], None, ledger)
        if variables.factors:
            code_factors(variables.factors, cohort.rows, ledger)
        return cohort.trait

    @_readable()
    def study(self, trait_name: str | None = None, others: Sequence[str] = ()) -> Study:
        """With `others`, only the samples that have all those traits too."""
        options, source, ledger = self._options, self._source, copy.deepcopy(self._ledger)
        variables = self._variables(trait_name, ledger)
        more = [self._variables(name, Ledger()) for name in others]
        cohort = self._choose_cohort([variables, *more], options.mind, ledger)
        calls = Calls(source, self._chromosomes, cohort)
        # Hardy-Weinberg's test counts the controls, so there the trait matters too.
        key = cohort.rows.tobytes() + (b"" if options.hwe is None else calls.equilibrium().controls.tobytes())
        if self._last and self._last.key == key:
            ledger.notes += self._last.notes
            ledger.dropped["snps"] = dict(self._last.dropped)
        else:
            self._last = None  # so that two sets of genotypes are never held at once
            self._last = self._read_genotypes(key, calls, variables, ledger)
        scanned = self._last
        required, against = self._partners.masks(scanned.snps, scanned.places, ledger)
        if source.name not in ledger.fingerprints:
            self._add_fingerprint(cohort, scanned, ledger)
        ledger.notes += filter(None, map(ledger.drops_in_words, ledger.dropped))
        beyond_calls = source.dosages or any(is_measured(factor, cohort.rows) for factor in variables.factors)
        return Study(
            scanned.genotypes,
            scanned.snps,
            cohort.samples.assign(**scanned.wide_factors),
            cohort.trait,
            cohort.covariates,
            calls.background,
            cohort.strata,
            cohort.pairs is not None,
            required,
            ledger.dropped,
            ledger.notes,
            ledger.fingerprints,
            genome=scanned.genome,
            against=against,
            families=cohort.families,
            read_dosages=partial(_dosages, calls, scanned, variables.factors) if beyond_calls else None,
            other_traits=tuple(traits.select(each.trait, cohort.rows, each.trait_column) for each in more),
        )

    def _scans(self, chromosomes: Sequence[str]) -> bool:
        return bool(self._chromosomes.on(chromosomes)[self._snps].any())

    def _refuse_too_many(self, n_snps: int) -> None:
        if self._check_size and self._options.prune_r2 is None:
            self._check_size(n_snps, min(n_snps, self._partners.n_required or n_snps))

    def _variables(self, trait_name: str | None, ledger: Ledger) -> Variables:
        options = replace(self._options, pheno_name=trait_name or self._options.pheno_name)
        variables = Variables.of(self._sheets, self._samples, options, ledger)
        if self._scans([*HAPLOID_IN_MALES, *HAPLOID_IN_FEMALES]):
            return variables.with_sex(self._source, self._scans(HAPLOID_IN_FEMALES), ledger)
        return variables

    def _choose_cohort(self, by_trait: list[Variables], mind: float | None, ledger: Ledger) -> Cohort:
        kept, options = self._samples.copy(), self._options
        for variables in () if options.matching else by_trait:
            variables.drop_incomplete(kept, ledger)
        if mind is not None and kept.any():

            def stream(snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Doses]]:
                return _metered("Counting missing calls", len(snps), self._source.stream(snps, samples))

            failing = np.zeros(len(kept), bool)
            failing[kept] = missing_shares(stream, self._snps, np.flatnonzero(kept)) > mind
            ledger.drop("samples", kept, failing, "by --mind")
        return Cohort.of(self._source, by_trait[0], kept, options, ledger)

    def _read_genotypes(self, key: bytes, calls: Calls, variables: Variables, ledger: Ledger) -> _Scanned:
        options, rows, n_notes = self._options, calls.cohort.rows, len(ledger.notes)
        factors = code_factors(variables.factors, rows, ledger) if variables.factors else None
        store = Store(len(self._snps) + len(variables.factors), len(rows), options)

        def chunks() -> Iterator[tuple[Indices, Doses]]:
            for chunk in _metered("Reading and filtering", len(self._snps), calls.stream(self._snps)):
                self._refuse_too_many(store.size)
                yield chunk

        places = store.fill(chunks(), calls.equilibrium(), options, ledger)
        snps = calls.describe(places)
        ledger.require("snps", len(snps), 1, self._source.name)
        if options.prune_r2 is not None:
            from gpumdr.study.pruning import prune

            kept = prune(store.genotypes(), snps, self._partners.spared(places), options.prune_r2)
            ledger.count("snps", "by --prune-r2", int(np.sum(~kept)))
            store.keep(kept)
            snps, places = snps[kept].reset_index(drop=True), places[kept]
        if factors:
            store.append(factors.genotypes.planes, factors.genotypes.flipped)
            snps = pd.concat([snps, factors.snps], ignore_index=True)
        if self._genes:
            snps = self._genes.label(snps, places)
        if not snps["id"].is_unique:
            repeated = snps["id"][snps["id"].duplicated()].unique()
            ledger.notes.append(f"SNPs that share an id are scanned as separate SNPs: {some(repeated, 3)}.")
        genotypes = store.genotypes()
        _note_quality(self._source, places, genotypes, ledger)
        dropped, wide = dict(ledger.dropped["snps"]), factors.wide if factors else {}
        return _Scanned(key, genotypes, snps, places, calls.genome(), ledger.notes[n_notes:], dropped, wide)

    def _add_fingerprint(self, cohort: Cohort, scanned: _Scanned, ledger: Ledger) -> None:
        """Digest only the scanned calls of a binary file or array, so that a few SNPs of many load quickly."""
        parts: list[Any] = [scanned.genotypes.planes, scanned.genotypes.flipped]
        if not self._from_files:
            # No other file vouches for the names, or for a trait and covariates within a frame.
            parts += [scanned.snps["id"].to_numpy(object), cohort.trait.outcome, cohort.trait.event]
            parts += [cohort.strata.codes if cohort.strata else None, cohort.covariates.to_numpy(float)]
        ledger.add_arrays(self._source.name, *(part for part in parts if part is not None))


def load_study(source: Any, options: StudyOptions, check_size: SizeCheck | None = None) -> Study:
    """Read a path, several paths, an array or a frame. A `Study` is returned as it is."""
    if not isinstance(source, Study):
        return StudyReader(source, options, check_size).study()
    if given := options.given(ReadingOptions):
        raise InputError(
            f"--{public_name(given[0])} applies while a study is read, and this one is ready-made. "
            "Drop it, or write the study to files and scan those."
        )
    return with_genes(source, options)
