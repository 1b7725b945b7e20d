"""The options of a simulated study."""

from __future__ import annotations

import numbers
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import MAX_ORDER
from gpumdr.options.parsing import Parser, option

MAX_SAMPLES = 2_000_000
MAX_SNPS = 10_000_000
MAX_LD_BLOCK = 100
LEAST_FREQUENCY = 0.001

GENOTYPES = "Genotypes"
TRAIT = "Trait"
MODELS = "Planted models (give one value for all, or one for each)"
NOISE = "Noise"
OUTPUT = "Output"

_PER_MODEL = ("order", "heritability", "prevalence", "model_maf")


def several(parser: Parser) -> Parser:
    """A list of what `parser` takes, with repeats kept."""

    def convert(value: Any) -> tuple[Any, ...]:
        items = [value] if isinstance(value, os.PathLike) else parse.names.convert(value)
        return tuple(map(parser.convert, items))

    item = "StrPath" if parser is parse.text else parser.accepts
    return Parser(
        convert,
        f"{parser.metavar},...",
        f"{parser.expected}, or several separated by commas",
        f"{item} | Iterable[{item}]",
    )


def _frequency_range(value: Any) -> tuple[float, float]:
    if isinstance(value, str):
        value = re.split(r"(?<![eE])-", value)
    ends = [float(end) for end in ([value] if isinstance(value, numbers.Real) else value)]
    if len(ends) not in (1, 2) or not LEAST_FREQUENCY <= ends[0] <= ends[-1] <= 0.5:
        raise ValueError(value)
    return ends[0], ends[-1]


_frequencies = Parser(
    _frequency_range,
    "LOW-HIGH",
    f"a range such as 0.05-0.5, from {LEAST_FREQUENCY} to 0.5",
    "float | str | tuple[float, float]",
)


@dataclass(frozen=True, eq=False)
class SimulateOptions(parse.Options):
    out: Path | None = option(OUTPUT, parse.prefix, "Prefix of the PLINK files and of PREFIX.truth.tsv.")
    force: bool = option(OUTPUT, parse.flag, "Replace files at the prefix.", False)
    seed: int = option(OUTPUT, parse.integer(0), "With the options, it fixes the study.", 1)

    samples: int | None = option(GENOTYPES, parse.integer(2, MAX_SAMPLES), "Default: 2000.")
    snps: int | None = option(GENOTYPES, parse.integer(1, MAX_SNPS), "Planted ones included. Default: 1000.")
    maf: tuple[float, float] | None = option(
        GENOTYPES, _frequencies, "Uniform minor allele frequencies of the other SNPs. Default: 0.05-0.5."
    )
    ld: float | None = option(GENOTYPES, parse.number(0, 1), "D' of neighbours in a block. Default: 0.")
    ld_block: int | None = option(GENOTYPES, parse.integer(2, MAX_LD_BLOCK), "SNPs in a block. Default: 20.")
    genotypes: Path | None = option(GENOTYPES, parse.path, "Plant the trait on these real genotypes.")

    trait: str = option(TRAIT, parse.choice("binary", "continuous", "survival"), "Trait type.", "binary")
    case_fraction: float | None = option(TRAIT, parse.probability, "Share of cases. Default: 0.5.")
    censoring: float | None = option(TRAIT, parse.number(0, 0.99), "Share without an event. Default: 0.3.")

    model: tuple[str, ...] = option(
        MODELS, several(parse.text), "Names such as xor, pure or velez_01, or table files. Default: none.", ()
    )
    order: tuple[int, ...] = option(
        MODELS, several(parse.integer(1, MAX_ORDER)), "SNPs in a solved model. Default: 2.", ()
    )
    heritability: tuple[float, ...] = option(MODELS, several(parse.probability), "Default: a table's own, or 0.05.", ())
    prevalence: tuple[float, ...] = option(MODELS, several(parse.probability), "Default: a table's own, or 0.1.", ())
    model_maf: tuple[float, ...] = option(
        MODELS,
        several(parse.number(LEAST_FREQUENCY, 1 - LEAST_FREQUENCY)),
        "Allele frequency of a model's SNPs. Default: a named model's own, or 0.3.",
        (),
    )
    positions: tuple[int, ...] = option(
        MODELS,
        several(parse.integer(-MAX_SNPS, MAX_SNPS)),
        "Each planted SNP's place in the file: 1 is the first and -1 the last. Default: at random.",
        (),
    )

    missing: float = option(NOISE, parse.number(0, 0.99), "Share of calls that are missing.", 0.0)
    error: float = option(NOISE, parse.number(0, 1), "Share of calls pushed toward allele 1.", 0.0)
    phenocopy: float = option(NOISE, parse.number(0, 1), "Share of cases that no model explains.", 0.0)
    heterogeneity: bool = option(NOISE, parse.flag, "Each sample follows just one of the models.", False)

    def check(self) -> None:
        if not self.model:
            self._refuse((*_PER_MODEL, "positions", "phenocopy"), "needs --model")
        if len(self.model) < 2:
            self._refuse(("heterogeneity",), "needs two or more models, as in --model xor,xor")
        if self.trait != "binary":
            self._refuse(("case_fraction", "prevalence"), "needs --trait binary")
        if self.trait != "survival":
            self._refuse(("censoring",), "needs --trait survival")
        if not self.ld:
            self._refuse(("ld_block",), "needs --ld")
        if self.genotypes:
            self._refuse(("samples", "snps", "maf", "ld"), "cannot change real --genotypes")
        if self.genotypes and self.model:
            self._refuse(("case_fraction",), "cannot apply to real --genotypes, where --prevalence sets it")
        if self.genotypes and self.positions:
            self._refuse(("model_maf",), "cannot apply to real --genotypes at chosen --positions")
        for name in _PER_MODEL:
            if len(getattr(self, name)) not in (0, 1, len(self.model)):
                raise InputError(
                    f"--{name.replace('_', '-')} has {len(getattr(self, name))} values for "
                    f"{len(self.model)} in --model. Give one for all, or one for each."
                )

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(SimulateOptions, name):
                raise InputError(f"--{name.replace('_', '-')} {reason}.")

    def for_model(self, name: str, index: int) -> Any:
        """One model's value of a per-model option, or None."""
        values = getattr(self, name)
        return values[index % len(values)] if values else None
