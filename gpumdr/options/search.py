"""How models are found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    SEARCH,
    MemoryOption,
)
from gpumdr.options.parsing import option


@dataclass(frozen=True, eq=False)
class SearchOptions(MemoryOption):
    search: str = option(
        SEARCH,
        parse.choice("exhaustive", "cuckoo", "ants", "relief"),
        "How to find models.",
        "exhaustive",
        compared=True,
    )
    evaluations: int | None = option(SEARCH, parse.integer(1), "Combinations that a search may score.", compared=True)
    genes: Path | None = option(SEARCH, parse.path, "SNP and gene names, to group a cuckoo search.")

    def check(self) -> None:
        if self.search == "exhaustive" and self.evaluations:
            raise InputError("--evaluations needs --search cuckoo, ants or relief.")
        if self.search != "cuckoo" and self.genes:
            raise InputError("--genes needs --search cuckoo.")
