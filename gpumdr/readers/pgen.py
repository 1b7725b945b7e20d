"""PLINK 2's .pgen, .pvar and .psam. Hard calls are read; dosages are not."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpumdr.errors import InputError
from gpumdr.readers import plink
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import MULTIALLELIC, Source
from gpumdr.readers.text import require_file


def read(prefix: str, ledger: Ledger) -> Source:
    pgen, pvar = require_file(Path(f"{prefix}.pgen")), Path(f"{prefix}.pvar")
    if not pvar.exists() and Path(f"{pvar}.zst").exists():
        raise InputError(f"{pvar}.zst is compressed. Run `plink2 --zst-decompress {pvar}.zst {pvar}` first.")
    samples, sheet = plink.read_samples(Path(f"{prefix}.psam"), ledger)
    snps = plink.read_variants(pvar, ledger)
    n_alleles = np.array([alternates.count(",") + 2 for alternates in snps["allele1"].to_numpy()])
    offsets = np.append(0, np.cumsum(n_alleles)).astype(np.uintp) if n_alleles.max() > 2 else None
    stream = plink.open_calls(pgen, len(samples), len(snps), offsets)
    return Source(str(pgen), samples, snps, stream, sheet, {MULTIALLELIC: n_alleles > 2})
