"""How the trait is resampled."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    MAX_PERMUTATIONS,
    SIGNIFICANCE,
    SeedOption,
    StrataOption,
)
from gpumdr.options.parsing import option


@dataclass(frozen=True, eq=False)
class PermutationOptions(StrataOption, SeedOption):
    permutations: int | None = option(
        SIGNIFICANCE, parse.integer(0, MAX_PERMUTATIONS), "0 gives statistics alone. Default: 999."
    )
    permutation_file: Path | None = option(SIGNIFICANCE, parse.path, "Your own permutations, as .npy.")
    shuffle: str = option(
        SIGNIFICANCE,
        parse.choice("auto", "group", "random"),
        "How permutations are drawn. Both are exact; group is far quicker.",
        "auto",
    )
    save_permutations: bool = option(SIGNIFICANCE, parse.flag, "Also write PREFIX.permutations.npy.", False)

    def check(self) -> None:
        if self.permutations == 0 and self.strata not in (None, "none"):
            raise InputError("--strata groups the permutations, and there are none. Drop --permutations 0.")
        if self.permutation_file and self.strata not in (None, "none"):
            raise InputError("--permutation-file fixes the permutations, so --strata cannot apply. Drop one.")
        if self.permutation_file and self.shuffle == "group":
            raise InputError("--permutation-file fixes the permutations, so --shuffle cannot apply. Drop one.")
        if self.permutations == 0 and (self.shuffle == "group" or self.save_permutations):
            option = "--save-permutations" if self.save_permutations else "--shuffle group"
            raise InputError(f"{option} needs permutations. Drop --permutations 0.")
