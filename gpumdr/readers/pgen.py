"""PLINK 2's .pgen, .pvar and .psam."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from gpumdr.readers import plink
from gpumdr.readers.dosages import Rounded
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import MULTIALLELIC, Source, declared_autosomes
from gpumdr.readers.text import read_lines, require_file

_HARD_CALL_MODES, _VARIABLE_MODE = (0x01, 0x02), 0x10


def _may_hold_dosages(pgen: Path) -> bool:
    """By the format's header: record types of four bits have no room to mark dosages. Hard calls read faster."""
    with pgen.open("rb") as file:
        header = file.read(12)
    return header[2] not in _HARD_CALL_MODES and (header[2] != _VARIABLE_MODE or 4 <= header[11] & 0x0F <= 7)


def read(prefix: str, hard_calls: bool, ledger: Ledger) -> Source:
    pgen, pvar = require_file(Path(f"{prefix}.pgen")), Path(f"{prefix}.pvar")
    if not pvar.exists() and Path(f"{pvar}.zst").exists():
        pvar = Path(f"{pvar}.zst")
    samples, sheet = plink.read_samples(Path(f"{prefix}.psam"), ledger)
    snps = plink.read_variants(pvar, ledger)
    header = "\n".join(takewhile(lambda line: line.startswith("##"), (line for _, line in read_lines(pvar))))
    n_alleles = np.array([alternates.count(",") + 2 for alternates in snps["allele1"].to_numpy()])
    offsets = np.append(0, np.cumsum(n_alleles)).astype(np.uintp) if n_alleles.max() > 2 else None
    calls = plink.Calls(pgen, len(samples), len(snps), offsets)
    unreadable = {MULTIALLELIC: n_alleles > 2}
    source = Source(str(pgen), samples, snps, calls.hard, sheet, unreadable, n_autosomes=declared_autosomes(header))
    if hard_calls or not _may_hold_dosages(pgen):
        return source
    rounded = Rounded(calls.dosages, len(snps))
    return replace(source, stream=rounded, dosages=calls.dosages, uncertain=rounded.uncertain.take)
