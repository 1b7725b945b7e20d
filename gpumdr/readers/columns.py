"""One column of a trait, covariate or table file, read as numbers or as words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError

MISSING_WORDS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?", "-"])
NO_CATEGORY = "NONE"
"""PLINK 2's missing category. In other letter cases it is more likely a level, as of smoking."""
DEFAULT_MISSING_CODE = "-9"
NO_MORE_CODES = "none"
"""Among `--missing-phenotype`, it says that every other number is a value."""
TEXT = np.dtypes.StringDType()
"""Holds a short word in 16 bytes, a quarter of what a Python string takes."""
_FORMATTED = re.compile(r"[-+−]?\d{1,3}([,.' \xa0\u202f]\d{3})+([.,]\d+)?|\(\d[\d.,]*\)|\d+[.,]\d+-")
"""Numbers as a spreadsheet shows them. They are refused, rather than taken for categories."""
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def to_number(word: str) -> float:
    """NaN for a word that is no number. A comma is read as a decimal point."""
    try:
        return np.nan if "_" in word else float(word.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def spelled_as(name: str, names: Collection[str]) -> str | None:
    """The column that a user means: that very name, or the only one that differs in letter case or spacing."""
    if name in names:
        return name if name else None
    key = name.casefold().split()
    alike = {other for other in names if other.casefold().split() == key}
    return alike.pop() if len(alike) == 1 and key else None


def as_word(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def without_point(word: str) -> str:
    """pandas and spreadsheets write 23 as 23.0 or 2.3E+01, once a column has a gap or a format."""
    return as_word(float(word)) if re.fullmatch(r"\d{1,9}(\.0+)?|\d(\.\d+)?[Ee]\+\d\d?", word) else word


def as_words(values: Any) -> NDArray[np.object_]:
    """Values as Python strings, written as a file would hold them."""
    if getattr(values, "dtype", None) == TEXT:
        return np.strings.strip(values).astype(object)
    codes, distinct = pd.factorize(np.asarray(values, object))
    return np.array([*map(as_word, distinct), ""], object)[codes]


def _holds(words: NDArray, character: str) -> NDArray[np.bool_]:
    return np.strings.find(words, character) >= 0


def _parse(words: NDArray, missing_codes: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each word as a number or NaN, and whether it stands for a missing value."""
    # Most columns are plain numbers, which NumPy converts many times faster. It would read 1_3 as 13.
    with suppress(ValueError):
        numbers = np.where((words == "") | (words == "NA"), "nan", words).astype(float)
        if not _holds(words, "_").any():
            return numbers, np.isnan(numbers)
    codes, distinct = pd.factorize(as_words(words))
    numbers = np.array([to_number(word) for word in distinct])
    numbers[[k for k in np.flatnonzero(np.isnan(numbers)) if _FORMATTED.fullmatch(distinct[k])]] = np.inf
    # Beside a plus sign, as in Rh or receptor status, a minus sign is a category.
    no_values = MISSING_WORDS - {"-"} if "+" in distinct else MISSING_WORDS
    missing = np.array([word.lower() in no_values or word in (NO_CATEGORY, *missing_codes) for word in distinct])
    return numbers[codes], missing[codes]


@dataclass(frozen=True, eq=False)
class Column:
    """Its entries are in the order of the input's samples."""

    name: str
    origin: str
    """The file, or the Python argument."""
    values: NDArray
    """[sample]: `TEXT`, or numbers from Python. Samples that the file lacks have "" or NaN."""
    lines: NDArray[np.int64] | None = None
    absent: NDArray[np.bool_] | None = None
    """[sample]: the file has no row for it."""
    elsewhere: NDArray = field(default_factory=lambda: np.empty(0))
    """The values in rows of other samples, which can settle how the column is coded."""
    layout: str = "sheet"
    """sheet, pedigree (a .fam or .psam) or table (beside the genotypes): each reads zeros its own way."""
    categorical: bool = False
    """Declared so in Python, even if the labels are numbers."""
    declared_codes: tuple[str, ...] = ()
    """What `--missing-phenotype` says of it."""

    @property
    def missing_codes(self) -> list[str]:
        return [code for code in self.declared_codes or [DEFAULT_MISSING_CODE] if code != NO_MORE_CODES]

    def __str__(self) -> str:
        return f"column {self.name!r} of {self.origin}"

    def take(self, rows: NDArray[np.intp], absent: NDArray[np.bool_]) -> Column:
        """With an entry for each of the `rows`, where -1 gives a missing one."""
        values = np.append(self.values, "" if self.values.dtype == TEXT else np.nan)[rows]
        lines, elsewhere = None if self.lines is None else self.lines[rows], np.delete(self.values, rows[rows >= 0])
        return replace(self, values=values, lines=lines, absent=absent, elsewhere=elsewhere)

    def refuse(self, sample: int, problem: str) -> NoReturn:
        place = f"row {sample + 1}" if self.lines is None else f"line {self.lines[sample]}"
        value = str(self.values[sample])[:60]
        raise InputError(f"{self.origin} {place}, column {self.name!r}: {value!r} {problem}")

    @cached_property
    def written(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each entry as a number or NaN, and whether it is a word for a missing value."""
        if self.values.dtype == TEXT:
            return _parse(self.values, self.missing_codes)
        numbers = self.values.astype(float)
        return numbers, np.isnan(numbers)

    @cached_property
    def _parsed(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        numbers, missing = self.written
        missing = missing | np.isin(numbers, [to_number(code) for code in self.missing_codes])
        return np.where(missing, np.nan, numbers), missing

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self._parsed[1]

    @property
    def is_numeric(self) -> bool:
        """Whether most entries are numbers, so that any words among them are mistakes and not categories."""
        numbers, missing = self._parsed
        return not self.categorical and 2 * np.sum(~np.isnan(numbers)) >= np.sum(~missing)

    def numbers(self) -> NDArray[np.float64]:
        """[sample]: NaN where missing."""
        numbers, missing = self._parsed
        for sample in np.flatnonzero(~np.isfinite(numbers) & ~missing)[:1]:
            self.refuse(sample, "is not a finite number. Write it plainly, such as -1234.5, or NA if it is missing.")
        if self.values.dtype == TEXT:
            self._check_commas(missing)
            self._check_points(numbers)
        return numbers.copy()

    def _check_commas(self, missing: NDArray[np.bool_]) -> None:
        with_comma = np.flatnonzero(_holds(self.values, ",") & ~missing)
        if with_comma.size and (
            _holds(self.values[~missing], ".").any()
            or all(_THOUSANDS.fullmatch(word.strip()) for word in self.values[with_comma])
        ):
            self.refuse(
                with_comma[0],
                "could have a decimal comma or a thousands separator. Write the column with decimal points "
                "and without thousands separators.",
            )

    def _check_points(self, numbers: NDArray[np.float64]) -> None:
        """Where a point parts the thousands, 998 is followed by 1.005."""
        pointed = _holds(self.values, ".") & ~np.isnan(numbers)
        hundreds = numbers[~pointed & (numbers >= 100) & (numbers < 1000)]
        words = (word.strip().replace(".", ",") for word in self.values[pointed])
        if pointed.any() and len(np.unique(hundreds)) > 2 and all(map(_THOUSANDS.fullmatch, words)):
            self.refuse(int(pointed.argmax()), "seems to have a thousands separator. Write the column without any.")

    def categories(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each sample's category (-1 if missing), and their names in order."""
        words = as_words(self.values)
        # An accent may be written as part of its letter or after it.
        words[:] = [unicodedata.normalize("NFC", word) for word in words]
        words[self.missing] = None
        codes, names = pd.factorize(words, sort=True)
        order = np.argsort([to_number(name) for name in names], kind="stable")
        return np.append(np.argsort(order), -1)[codes], list(names[order])

    def levels(self) -> tuple[NDArray[np.intp], list[str]]:
        """`categories`, for a covariate or factor, where a second spelling would quietly add a level."""
        codes, names = self.categories()
        spellings: dict[str, str] = {}
        for code, name in enumerate(names):
            twin = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if twin != name:
                self.refuse(
                    int(np.argmax(codes == code)),
                    f"looks like another spelling of {twin!r}. Spell them alike, or rename one.",
                )
        return codes, names
