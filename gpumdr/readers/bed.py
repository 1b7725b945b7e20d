"""PLINK 1's .bed, .bim and .fam."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpumdr.errors import InputError
from gpumdr.readers import plink
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Source
from gpumdr.readers.text import require_file

_MAGIC, _SNP_MAJOR = b"\x6c\x1b", b"\x01"
_HEADER_BYTES = 3
_HOMOZYGOUS_1, _HETEROZYGOUS = 0b00, 0b10
_SNPS_SAMPLED, _BYTES_SAMPLED = 1000, 64


def _check_header(bed: Path) -> None:
    with bed.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header[:2] != _MAGIC or len(header) < _HEADER_BYTES:
        raise InputError(f"{bed} does not start as a PLINK .bed file does. Write one with `plink --make-bed`.")
    if header[2:] != _SNP_MAJOR:
        raise InputError(f"{bed} is in the old sample-major layout. Rewrite it with `plink --make-bed`.")


def _check_length(bed: Path, n_samples: int, n_snps: int) -> None:
    row_bytes, body = -(-n_samples // 4), bed.stat().st_size - _HEADER_BYTES
    if body == row_bytes * n_snps:
        return
    causes = ["the .bed is truncated or damaged"]
    if body and body % row_bytes == 0:
        causes.append(f"the .bim should have {body // row_bytes:,} lines")
    if body and body % n_snps == 0:
        causes.append(f"the .fam should have {body // n_snps * 4 - 3:,} to {body // n_snps * 4:,} lines")
    raise InputError(
        f"{bed} has {body + _HEADER_BYTES:,} bytes, but the {n_samples:,} samples of {bed.stem}.fam and the "
        f"{n_snps:,} SNPs of {bed.stem}.bim need {row_bytes * n_snps + _HEADER_BYTES:,}: "
        f"{', or '.join(causes)}. Copy the three files again; to drop lines, use --keep or --extract."
    )


def _check_padding(bed: Path, n_samples: int, n_snps: int) -> None:
    """Four samples share a byte, so a .fam up to three lines off shows only in each SNP's last byte."""
    row_bytes = -(-n_samples // 4)
    width, tails = min(row_bytes, _BYTES_SAMPLED), []
    with bed.open("rb", buffering=0) as file:
        for snp in range(0, n_snps, -(-n_snps // _SNPS_SAMPLED)):
            file.seek(_HEADER_BYTES + (snp + 1) * row_bytes - width)
            tails.append(np.frombuffer(file.read(width), np.uint8))
    codes = ((np.array(tails)[..., None] >> np.array([0, 2, 4, 6], np.uint8)) & 3).reshape(len(tails), -1)
    last = codes.shape[1] - 1 - (-n_samples % 4)
    fam, advice = bed.with_suffix(".fam"), "Use the .fam that was written with the .bed."
    if len(np.unique(codes[:, last + 1 :])) > 1:
        raise InputError(f"{bed} holds calls for more than the {n_samples:,} samples of {fam}. {advice}")
    # Padding reads as two copies of allele 1 at every SNP, which no outbred sample comes near.
    others = codes[:, :-4]
    if (
        n_samples % 4 != 1
        and min(others.shape) >= 10
        and (codes[:, last] == _HOMOZYGOUS_1).all()
        and (others == _HOMOZYGOUS_1).mean(axis=0).max() < 0.8
        and (others == _HETEROZYGOUS).mean() > 0.05
    ):
        raise InputError(
            f"{fam} seems to have more lines than {bed} has samples: its last sample reads as padding. "
            f"{advice} If that sample truly has two copies of allele 1 everywhere, convert to .pgen."
        )


def read(prefix: str, ledger: Ledger) -> Source:
    bed = require_file(Path(f"{prefix}.bed"))
    _check_header(bed)
    samples, sheet = plink.read_samples(Path(f"{prefix}.fam"), ledger)
    snps = plink.read_variants(Path(f"{prefix}.bim"), ledger)
    _check_length(bed, len(samples), len(snps))
    _check_padding(bed, len(samples), len(snps))
    return Source(str(bed), samples, snps, plink.Calls(bed, len(samples), len(snps)).hard, sheet)
