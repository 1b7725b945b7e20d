"""How models are found."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    SEARCH,
    MemoryOption,
)
from gpumdr.options.genes import GeneOptions
from gpumdr.options.parsing import option

CHAINS, SWEEPS = 2, 200
_OWN_OPTIONS = {
    "evaluations": ("ants", "cuckoo", "gibbs", "relief"),
    "group_size": ("cuckoo",),
    "modules": ("gibbs",),
    "chains": ("gibbs",),
    "sweeps": ("gibbs",),
}


@dataclass(frozen=True, eq=False)
class SearchOptions(GeneOptions, MemoryOption):
    search: str = option(
        SEARCH,
        parse.choice("exhaustive", "ants", "cuckoo", "gibbs", "grow", "relief"),
        "How to find models.",
        "exhaustive",
        compared=True,
    )
    evaluations: int | None = option(SEARCH, parse.integer(1), "Sets of SNPs that a search may score.", compared=True)
    group_size: int | None = option(
        SEARCH, parse.integer(1), "Group a cuckoo search by runs of so many SNPs.", compared=True
    )
    modules: int | None = option(
        SEARCH, parse.integer(1), "Most modules of several SNPs in a Gibbs chain. Default: any.", compared=True
    )
    chains: int | None = option(SEARCH, parse.integer(2, 100), f"Gibbs chains. Default: {CHAINS}.", compared=True)
    sweeps: int | None = option(
        SEARCH, parse.integer(2, 1_000_000), f"Most sweeps of a Gibbs chain. Default: {SWEEPS}.", compared=True
    )

    @property
    def grouped(self) -> bool:
        """Whether a combination takes its SNPs from different groups."""
        return self.search == "cuckoo" and bool(self.group_size or self.genes)

    def check(self) -> None:
        for name, searches in _OWN_OPTIONS.items():
            if getattr(self, name) and self.search not in searches:
                raise InputError(f"--{name.replace('_', '-')} needs --search {' or '.join(searches)}.")
