"""VCF and BCF, through cyvcf2. The GT field is read, and ALT is counted."""

from __future__ import annotations

import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpumdr.errors import InputError
from gpumdr.readers import limits
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet
from gpumdr.readers.source import MULTIALLELIC, Doses, Indices, Source, as_slice, chunks, snp_frame

_SPOOL_BYTES = 2**26
_HTSLIB_ERRORS_ONLY = 1
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
"""The empty block that ends a file from bgzip. Its first 16 bytes start every block."""


class _Spool:
    """Packed calls of every site and sample, on disk once they are many.

    Parsing is the slow part, so it is done once, before the filters say which calls are wanted.
    """

    def __init__(self, n_samples: int) -> None:
        self.n_samples, self.plane_bytes = n_samples, -(-n_samples // 8)
        self.file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def append(self, doses: Doses) -> None:
        self.file.write(np.packbits(doses & 1).data)
        self.file.write(np.packbits(doses & 2).data)

    def _row(self, snp: int) -> bytes:
        with self.lock:
            self.file.seek(2 * self.plane_bytes * snp)
            return self.file.read(2 * self.plane_bytes)

    def stream(self, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Doses]]:
        for chunk in chunks(snps, self.n_samples):
            packed = np.frombuffer(b"".join(map(self._row, chunk.tolist())), np.uint8)
            bits = np.unpackbits(packed.reshape(len(chunk), 2, -1), axis=-1)
            yield chunk, (bits[:, 0] + 2 * bits[:, 1])[:, as_slice(samples)]


def _check_end(path: Path) -> None:
    """A file cut between two blocks reads without error, and would lose its last sites unnoticed."""
    with path.open("rb") as file:
        if file.read(16) == _BGZF_END[:16]:
            file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
            if file.read() != _BGZF_END:
                raise InputError(f"{path} is truncated: it lacks bgzip's last block. Copy or write it again.")


def _open(path: Path) -> Any:
    try:
        import cyvcf2
    except ImportError:
        raise InputError(f"Reading {path} needs cyvcf2. Run `pip install 'gpumdr[vcf]'`.") from None
    cyvcf2.cyvcf2.set_htslib_log_level(_HTSLIB_ERRORS_ONLY)
    try:
        # Doses then run 0, 1, 2 with 3 for missing, and a half-missing call is missing.
        return cyvcf2.VCF(str(path.absolute()), gts012=True, strict_gt=True)
    except Exception as error:  # cyvcf2 raises plain exceptions
        raise InputError(f"Cannot read {path} as VCF or BCF: {error}") from None


def _records(reader: Any, path: Path) -> Iterator[Any]:
    place = "its first record"
    try:
        for record in reader:
            yield record
            place = f"the record after {record.CHROM}:{record.POS}"
    except Exception:
        raise InputError(f"{path} is truncated or malformed at {place}. Copy or write it again.") from None
    finally:
        reader.close()


def read(path: Path, ledger: Ledger) -> Source:
    _check_end(path)
    reader = _open(path)
    if not reader.samples:
        raise InputError(f"{path} lists sites but no samples. It needs a GT field for each sample.")
    limits.check_size(path, n_samples=len(reader.samples))
    samples = Samples.of(str(path), np.array(reader.samples, object))
    spool, no_calls = _Spool(len(samples)), np.full(len(samples), MISSING, np.uint8)
    sites: tuple[list[Any], ...] = ([], [], [], [], [])
    reasons = {MULTIALLELIC: bytearray(), "without haploid or diploid GT calls": bytearray()}
    for record in _records(reader, path):
        alternates = record.ALT
        failures = (len(alternates) > 1, "GT" not in record.FORMAT or record.ploidy > 2)
        site = (
            record.ID or ".",
            sys.intern(record.CHROM),
            record.POS,
            ",".join(alternates) or ".",
            record.REF,
        )
        for column, value in zip((*sites, *reasons.values()), (*site, *failures), strict=True):
            column.append(value)
        limits.check_size(path, n_snps=len(sites[0]))
        spool.append(no_calls if any(failures) else record.gt_types.astype(np.uint8))
    ledger.require("snps", len(sites[0]), 1, str(path))
    ledger.add_file(path)
    unreadable = {reason: np.array(flags, bool) for reason, flags in reasons.items()}
    return Source(str(path), samples, snp_frame(*sites), spool.stream, Sheet(str(path), [], {}), unreadable)
