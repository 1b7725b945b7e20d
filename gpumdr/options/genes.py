"""Which gene each SNP belongs to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import FILTERS, OUTPUT
from gpumdr.options.parsing import Options, option

GENE_PAIRS = 200


@dataclass(frozen=True, eq=False)
class GeneOptions(Options):
    genes: Path | None = option(FILTERS, parse.path, "Gene ranges (BED, GFF3, GTF), or SNP and gene names.")
    gene_window: float | None = option(
        FILTERS, parse.number(0, 100_000), "Widen each gene by so many kb on both sides.", compared=True
    )
    gene_pairs: int | None = option(
        OUTPUT, parse.integer(0, 1_000_000), f"Most pairs of genes to test, with --genes. Default: {GENE_PAIRS}."
    )

    def check(self) -> None:
        for name in ("gene_window", "gene_pairs"):
            if getattr(self, name) is not None and self.genes is None:
                raise InputError(f"--{name.replace('_', '-')} needs --genes.")
