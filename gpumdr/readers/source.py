"""What every file format provides: samples, SNPs, and calls on demand."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.readers.doses import MISSING
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet

Indices = NDArray[np.intp]
Doses = NDArray[np.uint8]
"""[SNP, sample]: copies of allele 1, or `MISSING`."""
Stream = Callable[[Indices, Indices], Iterator[tuple[Indices, Doses]]]
"""Given increasing SNP and sample indices, yields chunks of SNPs with doses that the caller may change."""

Dosages = NDArray[np.float32]
"""[SNP, sample]: expected copies of allele 1, or NaN."""
DosageStream = Callable[[Indices, Indices], Iterator[tuple[Indices, Dosages]]]

MULTIALLELIC = "with more than two alleles"

CALLS_IN_CHUNK = 2**20
"""Few enough that a chunk's doses stay in the cache while they are packed."""


def chunks(snps: Indices, n_samples: int, least: int = 4) -> Iterator[Indices]:
    step = max(least, CALLS_IN_CHUNK // max(1, n_samples))
    return (snps[start : start + step] for start in range(0, len(snps), step))


def as_slice(indices: Indices) -> slice | Indices:
    """Increasing indices as a slice where they have no gaps, since slicing copies nothing."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1:
        return slice(indices[0], indices[-1] + 1)
    return indices


def snp_frame(ids: object, chr: object, pos: object, allele1: object, allele0: object) -> pd.DataFrame:
    frame = pd.DataFrame({"id": ids, "chr": chr, "pos": pos, "allele1": allele1, "allele0": allele0})
    return frame.astype(dict.fromkeys(["id", "chr", "allele1", "allele0"], object))


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    samples: Samples
    snps: pd.DataFrame
    """id, chr, pos, allele1 and allele0, as the input gives them."""
    stream: Stream
    sheet: Sheet
    """The input's own trait and other columns."""
    unreadable: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """[SNP] for each reason why a site has no doses."""
    strays: dict[str, Callable[[], str]] = field(default_factory=dict)
    """A table's columns that are no genotypes and that no option names, each with a way to say why."""
    index: pd.Index | None = None
    """The index of a frame."""
    dosages: DosageStream | None = None
    """The values of imputed data, of which `stream` gives the nearest genotypes."""
    uncertain: Callable[[Indices], NDArray[np.float32]] | None = None
    """With dosages, the share of uncertain calls at each of some SNPs that have been streamed."""
    polyploid: NDArray[np.bool_] | None = None
    """[sample]: most of its calls have more than two copies."""
    n_autosomes: int | None = None
    """If the file declares it."""
    parents: Callable[[Indices, Indices], tuple[Doses, Doses]] | None = None
    """Given SNPs and samples, the doses of the samples' parents, where those have tables of their own."""


def as_dosages(doses: Doses) -> Dosages:
    return np.where(doses == MISSING, np.float32("nan"), doses)


def declared_autosomes(header: str) -> int | None:
    """From PLINK 2's `##chrSet` line in a .pvar or VCF."""
    found = re.search(r"^##chrSet=<.*(?:autosomePairCt|haploidAutosomeCt)=(\d+)", header, re.MULTILINE)
    return int(found[1]) if found else None
