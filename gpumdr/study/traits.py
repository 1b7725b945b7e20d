"""Find the trait, and decide what its values mean."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.columns import NO_MORE_CODES, Column, as_words, to_number
from gpumdr.readers.sheets import PEDIGREE_COLUMNS, Sheet, find_column, meant
from gpumdr.study.model import Trait
from gpumdr.words import counted, some

Coded = tuple[Floats, str]
"""[sample] values with NaN for missing, and the coding in words."""

MAX_CLASSES = 20
_CASE_WORDS = {"case", "cases", "yes", "y", "true", "t", "affected", "dead", "died", "event"}
_CONTROL_WORDS = {"control", "controls", "no", "n", "false", "f", "unaffected", "alive", "censored"}
_UNKNOWN_WORDS = {"unknown", "missing"}


def unused_columns(sheet: Sheet, options: StudyOptions) -> list[str]:
    """Those that could be a trait."""
    used = meant(replace(options, pheno_name=None).named_columns, sheet.names) | set(PEDIGREE_COLUMNS)
    return [name for name in sheet.data if name not in used]


def find_trait(sheets: Sequence[Sheet], options: StudyOptions) -> Column:
    """The trait's column in the first sheet, which is the trait file if there is one."""
    sheet, name = sheets[0], options.pheno_name or sheets[0].trait_name
    if name is None:
        left = unused_columns(sheet, options)
        if not left:
            raise InputError(f"{sheet.origin} holds no trait. Give one with --pheno and --pheno-name.")
        if len(left) > 1:
            raise InputError(f"{sheet.origin} has several columns: {some(left, 15)}. Choose with --pheno-name.")
        name = left[0]
    return find_column(name, "--pheno-name", sheets[:1], options.missing_phenotype)


def _observed(numbers: Floats) -> list[float]:
    return np.unique(numbers[~np.isnan(numbers)]).tolist()


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values[:6]) + (" and more" if len(values) > 6 else "")


def _two_classes(values: NDArray, control: object, case: object, nouns: tuple[str, str]) -> Coded:
    coded = np.select([values == control, values == case], [0.0, 1.0], np.nan)
    labels = [f"{value:g}" if isinstance(value, float) else value for value in (control, case)]
    parts = [f"{label} = {noun}" for label, noun in zip(labels, nouns, strict=True) if label is not None]
    return coded, ", ".join(parts)


def _code_words(column: Column, case: str | None, nouns: tuple[str, str]) -> Coded:
    codes, names = column.categories()
    folded = np.array([*(name.lower() for name in names), ""], object)
    words = sorted(set(folded[:-1]) - _UNKNOWN_WORDS)
    if case is not None:
        cases, controls = [word for word in words if word == case.lower()], set(words) - {case.lower()}
    else:
        cases, controls = [word for word in words if word in _CASE_WORDS], set(words) & _CONTROL_WORDS
    if len(words) > 2:
        raise InputError(
            f"The {column} holds {some(words, 8)}, but a trait of words must have two. Write NA, or use "
            "--missing-phenotype, for values that are neither; write numbers for other kinds of trait."
        )
    if len(cases) > 1 or len(controls) > 1 or len(cases) + len(controls) < len(words):
        raise InputError(f"The {column} holds {some(words)}. Say which is the {nouns[1]} with --case.")
    return _two_classes(folded[codes], next(iter(controls), None), next(iter(cases), None), nouns)


def _code_named_case(column: Column, numbers: Floats, case: str, nouns: tuple[str, str]) -> Coded:
    seen = _observed(numbers)
    others = [value for value in seen if value != to_number(case)]
    if len(others) == len(seen):
        raise InputError(f"--case is {case!r}, but the {column} holds {_listed(seen)}. Name one of those.")
    if len(others) > 1:
        raise InputError(
            f"Beside --case {case}, the {column} holds {_listed(others)}, and only one value can be the "
            f"{nouns[0]}. Write NA for a missing status, or name its code with --missing-phenotype."
        )
    return _two_classes(numbers, others[0] if others else None, to_number(case), nouns)


def _code_numbers(column: Column, options: StudyOptions, declared: bool, nouns: tuple[str, str]) -> Coded:
    """`declared` says that the user called the column binary."""
    numbers = column.numbers()
    if options.case is not None:
        return _code_named_case(column, numbers, options.case, nouns)
    if NO_MORE_CODES not in column.declared_codes:
        numbers[numbers == -9] = np.nan
    seen, allowed = _observed(numbers), {0, 1} if options.one else {0, 1, 2}
    for sample in np.flatnonzero(~np.isin(numbers, list(allowed)) & ~np.isnan(numbers))[:1]:
        expected = "--1 expects 0 and 1" if options.one else "a binary column holds 1 and 2, or 0 and 1"
        column.refuse(sample, f"is no status: {expected}. See --case and --missing-phenotype for other codes.")
    if not options.one and (2 in seen or "2" in as_words(column.elsewhere)):
        zeros, total = int(np.sum(numbers == 0)), len(numbers)
        if zeros and not declared and (10 * zeros > total or column.layout != "pedigree"):
            raise InputError(
                f"The {column} holds {_listed(seen)}, with {counted(zeros, 'zero')} in {total:,}. "
                "Pass --trait binary for PLINK's coding (1 = control, 2 = case, 0 = missing), or "
                "--trait ordinal or --trait continuous if 0 is a value."
            )
        coded, words = _two_classes(numbers, 1.0, 2.0, nouns)
        return coded, words + (", 0 = missing" if zeros else "")
    if column.layout == "pedigree" and not options.one and 0 in seen:
        raise InputError(
            f"The {column} holds only {_listed(seen)}, and PLINK's coding is 1 = control, 2 = case, "
            "0 = missing. Pass --1 if 0 is a control and 1 a case, or give a trait file with --pheno."
        )
    return _two_classes(numbers, 0.0, 1.0, nouns)


def _code_binary(column: Column, options: StudyOptions, declared: bool, nouns: tuple[str, str]) -> Coded:
    if options.one and options.case is not None:
        raise InputError("--1 and --case both say what a case is. Drop one.")
    if column.is_numeric:
        return _code_numbers(column, options, declared, nouns)
    if options.one:
        raise InputError(f"--1 expects 0 and 1, but the {column} holds words. Drop it, or use --case.")
    return _code_words(column, options.case, nouns)


def _code_ordinal(column: Column) -> Coded:
    """The classes are numbered later, among the samples that are analysed."""
    numbers = column.numbers()
    if len(seen := _observed(numbers)) > MAX_CLASSES:
        raise InputError(
            f"The {column} has {len(seen):,} values, but an ordinal trait has at most {MAX_CLASSES}. "
            "Use --trait continuous, perhaps with --transform rank."
        )
    return numbers, " < ".join(f"{value:g}" for value in seen)


def _infer_kind(column: Column, options: StudyOptions) -> str:
    if options.event_name:
        return "survival"
    if options.one or options.case is not None or not column.is_numeric:
        return "binary"
    seen = _observed(column.numbers())
    if set(seen) <= {0, 1, 2, *([] if NO_MORE_CODES in column.declared_codes else [-9])}:
        return "binary"
    if 1 < len(seen) <= 3:
        raise InputError(
            f"The {column} holds only {_listed(seen)}. For a binary trait, name a missing code with "
            "--missing-phenotype or the case with --case. Otherwise pass --trait ordinal or continuous."
        )
    # Surveys code refusals as -1, -3 and so on, which are too near a status to stand out as far values.
    codes, numbers = [value for value in seen if value < 0], column.numbers()[~column.missing]
    if set(seen) <= {*range(-9, 3)} and any(np.isin(numbers, pair).mean() > 0.8 for pair in ((0, 1), (1, 2))):
        listed = ",".join([*column.missing_codes, *(f"{code:g}" for code in codes)])
        raise InputError(
            f"The {column} looks like a status, but also holds {_listed(codes)}. If that means missing, pass "
            f"--missing-phenotype={listed}. Otherwise pass --trait ordinal or --trait continuous."
        )
    return "continuous"


def _read_survival(column: Column, sheets: Sequence[Sheet], options: StudyOptions) -> Trait:
    if not options.event_name:
        raise InputError("--trait survival needs the time in --pheno-name and the event in --event-name.")
    if options.event_name.casefold() == column.name.casefold():
        raise InputError("--event-name names the column of times. Name the times with --pheno-name.")
    times = column.numbers()
    for sample in np.flatnonzero(times < 0)[:1]:
        column.refuse(sample, "is a negative time. Correct it, or write NA if it is missing.")
    status = find_column(options.event_name, "--event-name", sheets, options.missing_phenotype)
    if status.is_numeric and options.case is None and {0, 2} <= set(_observed(status.numbers())):
        raise InputError(
            f"The {status} holds both 0 and 2, but an event is coded 0 and 1, or 1 and 2. Recode competing "
            "events as censored, or pass --missing-phenotype 0."
        )
    events, words = _code_binary(replace(status, layout="sheet"), options, True, ("censored", "event"))
    times[np.isnan(events)] = np.nan
    return Trait(column.name, "survival", times, event=events == 1, coding=f"{status.name}: {words}")


def read_trait(column: Column, sheets: Sequence[Sheet], options: StudyOptions) -> Trait:
    """The trait of every sample in the input, with NaN where it is missing."""
    unknown = column.missing
    if column.layout == "pedigree" and column.is_numeric:
        unknown = unknown | (column.numbers() == 0)
    if unknown.all():
        raise InputError(f"The {column} is missing for every sample. Give a trait with --pheno or --pheno-name.")
    if column.categorical:
        column = replace(column, categorical=False)
    kind = options.trait or _infer_kind(column, options)
    if kind == "survival":
        return _read_survival(column, sheets, options)
    if options.event_name:
        raise InputError(f"--event-name is for survival traits. Drop it, or drop --trait {kind}.")
    if kind == "binary":
        declared = options.trait is not None or bool(options.matching) or options.sibships
        outcome, coding = _code_binary(column, options, declared, ("control", "case"))
    elif options.one or options.case is not None:
        raise InputError(f"--1 and --case code a binary trait. Drop them, or drop --trait {kind}.")
    elif kind == "ordinal":
        outcome, coding = _code_ordinal(column)
    else:
        outcome, coding = column.numbers(), f"{' and '.join(column.missing_codes) or 'NA'} = missing"
    return Trait(column.name, kind, outcome, coding=coding)


def may_hide_codes(trait: Trait) -> bool:
    """Three values or fewer are scanned as numbers only if the user has said so."""
    return trait.kind != "binary" and len(_observed(trait.outcome)) > 3


def select(trait: Trait, samples: NDArray[np.intp], column: Column) -> Trait:
    """The trait of the analysed samples, which must vary."""
    outcome = trait.outcome[samples]
    event = None if trait.event is None else trait.event[samples]
    if event is not None and not event.any():
        problem = "no event"
    elif np.ptp(outcome) == 0 and (event is None or event.all()):
        problem = "only one class" if trait.kind == "binary" else "only one value"
    else:
        if trait.kind == "ordinal":
            outcome = np.unique(outcome, return_inverse=True)[1].astype(float)
        return replace(trait, outcome=outcome, event=event)
    raise InputError(
        f"The {column} has {problem} among the {len(samples):,} samples to analyse ({trait.coding}), so "
        "there is nothing to compare. Check its coding and the sample filters, or see --pheno."
    )


def describe(trait: Trait, column: Column) -> str:
    n = len(trait.outcome)
    if trait.kind == "binary":
        cases = int(trait.outcome.sum())
        sizes = f"{counted(cases, 'case')} and {counted(n - cases, 'control')}"
    elif trait.event is not None:
        sizes = f"{counted(int(trait.event.sum()), 'event')} in {n:,} samples"
    else:
        sizes = f"{n:,} samples"
    if trait.kind in ("continuous", "survival"):
        sizes += f", with a mean of {trait.outcome.mean():.4g}"
        # The note goes into the result, and the extremes are the values of the two samples easiest to recognise.
        logging.getLogger("gpumdr").info("The trait runs from %g to %g.", trait.outcome.min(), trait.outcome.max())
    return f"Trait: {column}, read as {trait.kind} ({trait.coding}); {sizes}."
