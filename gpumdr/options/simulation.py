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
DEFAULT_SAMPLES, DEFAULT_SNPS = 2000, 1000
MAX_LD_BLOCK = 100
MAX_CHILDREN = 9
MAX_TRAITS = 20
LEAST_FREQUENCY = 0.001
DEFAULT_CONFOUNDING = 0.1

FROM_FILES = ("trios", "sib_pairs", "sibships", "subgroup_name", "pheno_name", "covar_name", "strata", "collapse")
"""Options of a scan for which a power study writes each simulated study to files."""

GENOTYPES = "Genotypes"
TRAIT = "Trait"
MODELS = "Planted models (give one value for all, or one for each)"
FAMILIES = "Families and populations"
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
    gene_size: int | None = option(
        GENOTYPES, parse.integer(2, MAX_LD_BLOCK), "Rare variants in a gene. Models and frequencies then mean genes."
    )
    genotypes: Path | None = option(GENOTYPES, parse.path, "Plant the trait on these real genotypes.")

    trait: str = option(TRAIT, parse.choice("binary", "continuous", "survival"), "Trait type.", "binary")
    case_fraction: float | None = option(TRAIT, parse.probability, "Share of cases. Default: 0.5.")
    censoring: float | None = option(TRAIT, parse.number(0, 0.99), "Share without an event. Default: 0.3.")
    traits: int = option(TRAIT, parse.integer(1, MAX_TRAITS), "Continuous traits that share the models.", 1)
    trait_correlation: float = option(TRAIT, parse.number(0, 0.99), "Of the traits' noise.", 0.0)

    families: int | None = option(FAMILIES, parse.integer(2, MAX_SAMPLES), "Nuclear families, in place of --samples.")
    children: tuple[int, ...] = option(FAMILIES, parse.span(1, MAX_CHILDREN), "In a family. Default: 1.", ())
    affected: int | None = option(FAMILIES, parse.integer(0, MAX_CHILDREN), "Fewest affected children. Default: 1.")
    untyped_parents: float = option(FAMILIES, parse.number(0, 1), "Share of families without their parents.", 0.0)
    linkage_only: bool = option(FAMILIES, parse.flag, "Hide the planted SNPs, and link all others to them.", False)
    polygenic: float = option(FAMILIES, parse.number(0, 1), "Share of the noise that is inherited.", 0.0)
    fst: float = option(FAMILIES, parse.number(0, 0.9), "Make two populations that differ by this F_ST.", 0.0)
    confounding: float | None = option(
        FAMILIES, parse.number(0, 0.9), "Share of the noise that lies between the populations. Default: 0.1."
    )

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
            sizes = (name for name in _PER_MODEL if not (self.families and name == "prevalence"))
            self._refuse((*sizes, "positions", "phenocopy", "linkage_only"), "needs --model")
        if len(self.model) < 2:
            self._refuse(("heterogeneity",), "needs two or more models, as in --model xor,xor")
        if self.trait != "binary":
            self._refuse(("case_fraction", "prevalence", "affected"), "needs --trait binary")
        if self.trait != "survival":
            self._refuse(("censoring",), "needs --trait survival")
        if self.trait != "continuous":
            self._refuse(("traits",), "needs --trait continuous")
        if self.traits == 1:
            self._refuse(("trait_correlation",), "needs --traits")
        if self.gene_size:
            self._refuse(("ld_block",), "cannot apply with --gene-size, where each gene is a block")
            if (self.snps or DEFAULT_SNPS) % self.gene_size:
                raise InputError(f"--snps, by default {DEFAULT_SNPS}, must be a multiple of --gene-size.")
        self._check_families()
        if not self.ld:
            self._refuse(("ld_block",), "needs --ld")
        if self.genotypes:
            self._refuse(
                ("samples", "snps", "maf", "ld", "gene_size", "families", "fst"), "cannot change real --genotypes"
            )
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

    def _check_families(self) -> None:
        if not self.fst:
            self._refuse(("confounding",), "needs --fst")
        if not self.families:
            self._refuse(("children", "affected", "untyped_parents", "linkage_only", "polygenic"), "needs --families")
            return
        self._refuse(("samples", "case_fraction"), "cannot apply to --families")
        if self.linkage_only:
            self._refuse(("positions",), "cannot place the SNPs that --linkage-only hides")
        if (self.affected or 0) > max(self.children or (1,)):
            raise InputError(f"--affected {self.affected} needs at least as many --children.")
        if self.most_samples > MAX_SAMPLES:
            raise InputError(f"These families hold up to {self.most_samples:,} samples; the limit is {MAX_SAMPLES:,}.")
        if self.polygenic + self.population_share > 1:
            raise InputError("--polygenic and --confounding are shares of the noise. Keep their sum at 1 or less.")

    @property
    def most_samples(self) -> int:
        return self.families * (2 + max(self.children or (1,))) if self.families else self.samples or DEFAULT_SAMPLES

    @property
    def population_share(self) -> float:
        return (DEFAULT_CONFOUNDING if self.confounding is None else self.confounding) if self.fst else 0.0

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(SimulateOptions, name):
                raise InputError(f"--{name.replace('_', '-')} {reason}.")

    def for_model(self, name: str, index: int) -> Any:
        """One model's value of a per-model option, or None."""
        values = getattr(self, name)
        return values[index % len(values)] if values else None
