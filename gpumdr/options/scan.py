"""All the options of a scan, as the command line takes them. Each stage is handed only its own group."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.errors import InputError
from gpumdr.options.correction import CorrectionOptions
from gpumdr.options.hardware import HardwareOptions
from gpumdr.options.method import MethodOptions
from gpumdr.options.null_model import NullOptions
from gpumdr.options.output import OutputOptions
from gpumdr.options.pairs import PairOptions
from gpumdr.options.permutations import PermutationOptions
from gpumdr.options.search import SearchOptions
from gpumdr.options.study import StudyOptions


@dataclass(frozen=True, eq=False)
class ScanOptions(
    OutputOptions,
    StudyOptions,
    PairOptions,
    NullOptions,
    MethodOptions,
    SearchOptions,
    PermutationOptions,
    CorrectionOptions,
    HardwareOptions,
):
    def check(self) -> None:
        if self.subgroup_name and str(self.measure).lower() != "phenomics":
            raise InputError("--subgroup-name is for --method gmdr --measure phenomics. Add those, or drop it.")
        if self.shard and self.out is None and not self.dry_run:
            raise InputError("--shard stores its part for `gpumdr merge`, so it needs --out.")
        if self.search == "gibbs" and self.method != "beam":
            raise InputError("--search gibbs weighs its modules by BEAM's Bayes factor, so it needs --method beam.")
        if self.against and (self.order != (2,) or self.search != "exhaustive" or self.pairs or self.collapse):
            raise InputError(
                "--against scans pairs of SNPs. It takes no other --order, --search, --pairs or --collapse."
            )
        if self.permutations == 0 and self.correction != "maxt":
            raise InputError(f"--correction {self.correction} needs permutations. Drop --permutations 0.")
        if self.collapse and (self.pairs or not self.genes):
            raise InputError("--collapse needs --genes, to say which SNPs belong together, and takes no --pairs.")
        self._check_repeated_scans()
        if self.save_permutations and self.out is None and not self.dry_run:
            raise InputError("--save-permutations writes a file beside the result, so it needs --out.")
        if self.pairs and (self.with_ or self.search != "exhaustive"):
            raise InputError(
                f"--pairs and {'--with' if self.with_ else '--search'} both choose the combinations. Drop one."
            )

    def _check_repeated_scans(self) -> None:
        """These variants each change what a permutation repeats or records."""
        corrections = {
            f"--test {self.test}": (self.test != "training", ("maxt", "omnibus")),
            "--collapse best": (self.collapse == "best", ("maxt", "omnibus", "evd")),
            "--correction explicit": (self.correction == "explicit", ("explicit",)),
        }
        chosen = [name for name, (given, _) in corrections.items() if given]
        if self.aggregate and (self.collapse == "best" or self.permutations == 0):
            raise InputError("--aggregate permutes fixed models. Drop --permutations 0 and --collapse best.")
        if len(chosen) > 1:
            raise InputError(f"{chosen[0]} and {chosen[1]} cannot be combined. Drop one.")
        for name in chosen:
            if self.correction not in corrections[name][1]:
                raise InputError(f"{name} needs --correction {' or '.join(corrections[name][1])}.")
            if self.search != "exhaustive" or self.pairs:
                raise InputError(f"{name} needs an exhaustive scan. Drop --search and --pairs.")
        if self.test != "training" and self.permutations == 0:
            raise InputError(f"--test {self.test} needs permutations. Drop --permutations 0.")
        if self.correction == "explicit" and (
            self.permutation_file or self.save_permutations or self.shuffle == "group"
        ):
            raise InputError(
                "--correction explicit shuffles genotypes and leaves the trait in place. Drop --permutation-file, "
                "--save-permutations and --shuffle."
            )
