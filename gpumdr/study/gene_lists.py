"""Lists of SNPs that may also name genes and ranges, such as `APOE` and `6:25000000-34000000`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.annotation import COLUMNS, read_ranges
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.lists import listed_names
from gpumdr.readers.text import read_lines
from gpumdr.study.genes import Genes, Naming, within
from gpumdr.words import counted, some

_RANGE = re.compile(r"(.+):(\d+)-(\d+)")
_WORD = re.compile(r'[^\s,;|"]+')


class Listed(NamedTuple):
    names: set[str]
    """The ids of SNPs and columns that were listed as such."""
    snps: Mask
    """[SNP of the input]: listed in any way."""

    def among(self, scanned: pd.DataFrame, rows: NDArray[np.intp]) -> Mask:
        """[scanned SNP or factor]. The SNPs come first, and are these rows of the input."""
        return np.concatenate([self.snps[rows], scanned["id"][len(rows) :].isin(self.names)])


@dataclass(frozen=True, eq=False)
class SnpLists:
    snps: pd.DataFrame
    origin: str
    naming: Naming
    genes: Genes | None

    @cached_property
    def _ids(self) -> set[str]:
        return set(self.snps["id"].to_numpy(object))

    def read(self, given: Path | tuple[str, ...], option: str, columns: Iterable[str], ledger: Ledger) -> Listed:
        """`columns` are names other than SNPs' that the list may hold."""
        names: set[str] = set()
        if isinstance(given, Path) and (ranges := read_ranges(given, self.snps)) is not None:
            ledger.add_file(given)
            regions, members = list(ranges["gene"]), within(ranges, self.snps, self.naming)
        else:
            regions = self._regions(given)
            known = pd.Index(self.snps["id"], dtype=object).append(pd.Index([*columns, *regions], dtype=object))
            names = listed_names(given, option, known, self.origin + " or --genes" * bool(self.genes), ledger)
            names, members = names - set(regions), self._members(regions, option)
        listed = self.snps["id"].isin(names).to_numpy(copy=True)
        listed[members["row"]] = True
        found = set(members["gene"])
        if empty := [region for region in dict.fromkeys(regions) if region not in found]:
            message = f"{option}: {self.origin} has no SNP in {some(empty, 3)}."
            if not (names or found):
                raise InputError(f"{message} Positions are in base pairs, of the input's genome build.")
            ledger.notes.append(message)
        return Listed(names, listed)

    def _regions(self, given: Path | tuple[str, ...]) -> list[str]:
        """A gene or a range on a SNP's line is a remark about that SNP, and an id wins over a gene of its name."""
        genes, regions = self.genes.names if self.genes else (), []
        lines = (line for _, line in read_lines(given)) if isinstance(given, Path) else given
        for line in lines:
            if (genes or "-" in line) and not line.startswith("#"):
                words = [line.strip()] if line.strip() in genes else _WORD.findall(line)
                named = [word for word in words if word in genes or _RANGE.fullmatch(word)]
                if named and self._ids.isdisjoint(words):
                    regions += named
        return regions

    def _members(self, regions: list[str], option: str) -> pd.DataFrame:
        genes = [region for region in regions if self.genes and region in self.genes.names]
        matches = filter(None, map(_RANGE.fullmatch, set(regions) - set(genes)))
        ranges = pd.DataFrame([(each[0], each[1], int(each[2]), int(each[3])) for each in matches], columns=COLUMNS)
        for backwards in ranges["gene"][ranges["first"] > ranges["last"]]:
            raise InputError(f"{option}: the range {backwards} ends before it starts.")
        found = [within(ranges, self.snps, self.naming)] if len(ranges) else []
        found += [self.genes.rows_of(genes)] if self.genes else []
        return pd.concat(found) if found else pd.DataFrame({"gene": [], "row": np.empty(0, np.intp)})


@dataclass(frozen=True, eq=False)
class Partners:
    """The lists of `--with` and `--against`, by option, as far as they were given."""

    lists: dict[str, Listed]
    ids: NDArray[np.object_]
    """[SNP of the input]"""

    @classmethod
    def read(cls, lists: SnpLists, options: StudyOptions, chosen: Mask, ledger: Ledger) -> Partners:
        """With both lists, the SNPs in neither are cleared from `chosen`."""
        given = {"--with": options.with_, "--against": options.against}
        read = {name: lists.read(its, name, options.env_name, ledger) for name, its in given.items() if its is not None}
        if len(read) == 2:
            one, other = read.values()
            ledger.drop("snps", chosen, ~(one.snps | other.snps), "in neither --with nor --against")
            for factor in (name for name in options.env_name if name not in one.names | other.names):
                raise InputError(f"--env-name {factor} would have no partner. List it in --with or --against.")
        return cls(read, lists.snps["id"].to_numpy(object) if read else np.empty(0, object))

    @property
    def n_required(self) -> int:
        """In the shorter list. 0 without one."""
        return min((max(int(each.snps.sum()), len(each.names)) for each in self.lists.values()), default=0)

    def spared(self, rows: NDArray[np.intp]) -> Mask:
        """[SNP in these rows of the input]: listed by its own id, so that pruning keeps it. A gene is thinned."""
        names = set().union(*(each.names for each in self.lists.values()))
        return pd.Index(self.ids[rows]).isin(names) if names else np.zeros(len(rows), bool)

    def masks(self, scanned: pd.DataFrame, rows: NDArray[np.intp], ledger: Ledger) -> tuple[Mask | None, Mask | None]:
        """A study's `required` and `against`. A scan is quicker if the shorter list is the first."""
        masks = [each.among(scanned, rows) for each in self.lists.values()]
        for (option, listed), mask in zip(self.lists.items(), masks, strict=True):
            if not mask.any():
                raise InputError(f"The filters drop every SNP of {option}. {ledger.drops_in_words('snps')}")
            if lost := sorted(set(self.ids[listed.snps]) - set(scanned["id"][mask])):
                ledger.notes.append(f"The filters drop {counted(len(lost), 'SNP')} of {option}: {some(lost, 3)}.")
        required, against, *_ = *sorted(masks, key=np.count_nonzero), None, None
        return required, against
