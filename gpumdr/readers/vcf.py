"""VCF and BCF, through cyvcf2. ALT is counted, from DS or GP where a site has them, and else from GT."""

from __future__ import annotations

import gzip
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import limits
from gpumdr.readers.columns import as_words
from gpumdr.readers.dosages import nearest
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.progress import Meter
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet
from gpumdr.readers.source import (
    MULTIALLELIC,
    Dosages,
    Doses,
    Indices,
    Source,
    as_dosages,
    as_slice,
    chunks,
    declared_autosomes,
    snp_frame,
)
from gpumdr.words import counted

_SPOOL_BYTES = 2**23
_ABSENT = -2
"""cyvcf2 fills the alleles of a shorter call with it."""
_HTSLIB_ERRORS_ONLY = 1
_SITE_COLUMNS = 9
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


@contextmanager
def _unzipped(path: Path) -> Iterator[BufferedIOBase]:
    """By its content, as htslib does. A damaged file is left for htslib to refuse."""
    with path.open("rb") as raw, suppress(OSError, EOFError, zlib.error):
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_BGZF_END[:2]) else raw


def _check_start(path: Path) -> None:
    with _unzipped(path) as file:
        if not file.read(16).startswith((b"##fileformat=VCF", b"BCF")):
            raise InputError(f"{path} does not start as a VCF must. Its first line should be ##fileformat=VCFv4.2")


def _has_only(path: Path, n_records: int) -> bool:
    """Whether nothing but blank lines follows that many records. htslib fails on a second one."""
    with _unzipped(path) as file:
        if file.readline().startswith(b"##"):
            return n_records == sum(not line.isspace() and not line.startswith(b"#") for line in file)
    return False


def _open(path: Path, **settings: Any) -> Any:
    try:
        import cyvcf2
    except ImportError:
        raise InputError(f"Reading {path} needs cyvcf2. Run `pip install 'gpumdr[vcf]'`.") from None
    _check_start(path)
    cyvcf2.cyvcf2.set_htslib_log_level(_HTSLIB_ERRORS_ONLY)
    try:
        # Doses then run 0, 1, 2 with 3 for missing, and a half-missing call is missing.
        return cyvcf2.VCF(str(path.absolute()), gts012=True, strict_gt=True, **settings)
    except Exception as error:  # cyvcf2 raises plain exceptions
        raise InputError(
            f"Cannot read {path} as VCF or BCF: {error}. Its header must be lines that start with ##, and a line "
            "of #CHROM, POS, ID, REF, ALT, QUAL, FILTER, INFO, FORMAT and distinct samples, with tabs between them."
        ) from None


def _records(reader: Any, path: Path) -> Iterator[Any]:
    # cyvcf2 crashes on the malformed calls of an undeclared chromosome. A reader without samples, which is ten times
    # as quick, therefore goes one record ahead, and each chromosome is declared in time.
    place, ahead, declared = "its first record", _open(path, samples=[], lazy=True), set()
    n_records = 0
    try:
        for site in ahead:
            if (chromosome := site.CHROM) not in declared and chromosome.strip():
                declared.add(chromosome)
                reader.add_to_header(f"##contig=<ID={chromosome}>")
            record = next(reader)
            # htslib takes a blank line for a record, and so one that ends before the calls.
            if not chromosome.strip() and not record.ALT:
                continue
            if not chromosome.strip() or (not record.FORMAT and str(record).count("\t") < _SITE_COLUMNS):
                raise ValueError
            yield record
            n_records += 1
            place = f"the record after {record.CHROM}:{record.POS}"
    except Exception:
        if _has_only(path, n_records):
            return
        raise InputError(
            f"{path} is truncated or malformed at {place}. Remove any blank line or stray spaces there, and check "
            "that it has a call for each sample. Or copy or write the file again."
        ) from None
    finally:
        reader.close()
        ahead.close()


def _dosages(record: Any, fields: list[str]) -> Dosages | None:
    """[sample]: from DS, or from GP if it holds probabilities; before VCF 4.3 it could hold Phred scores."""
    if "DS" in fields and (values := record.format("DS")).dtype.kind in "fi":
        values = values[:, 0].astype(np.float32)
        values[(values < 0) | (values > 2.01)] = np.nan
        if "GT" in fields:
            # A haploid call counts as 0 or 2, and its dosage runs from 0 to 1. The last column is the phase.
            alleles = record.genotype.array()
            haploid = np.flatnonzero(alleles[:, 1] == _ABSENT) if alleles.shape[1] > 2 else np.arange(len(values))
            if haploid.size and not (values[haploid := haploid[alleles[haploid, 0] >= 0]] > 1).any():
                values[haploid] *= 2
        return values
    if "GP" in fields and (chances := record.format("GP")).dtype.kind == "f" and chances.shape[1] == 3:
        # The two chances of a haploid call are followed by NaN.
        values = np.where(np.isnan(chances[:, 2]), 2 * chances[:, 1], chances[:, 1] + 2 * chances[:, 2])
        return np.where(abs(np.nansum(chances, axis=1) - 1) < 0.02, values, np.float32("nan"))
    return None


def _calls(record: Any, n_samples: int, hard: bool = False) -> tuple[Doses, Dosages | None, NDArray[np.bool_] | None]:
    """[sample]: hard calls, any dosages, and any marks of polyploid calls, which are missing."""
    fields, polyploid = record.FORMAT, None
    if "GT" not in fields:
        doses = np.full(n_samples, MISSING, np.uint8)
    elif record.ploidy <= 2:
        doses = record.gt_types.astype(np.uint8)
    else:
        first, second, third = record.genotype.array()[:, :3].T
        second, polyploid = np.where(second == _ABSENT, first, second), third != _ABSENT
        doses = np.where(polyploid | (first < 0) | (second < 0), MISSING, first + second).astype(np.uint8)
    if (dosages := None if hard else _dosages(record, fields)) is not None:
        # PLINK 2 leaves out a dosage that equals the call.
        if (lacking := np.isnan(dosages)).any():
            dosages[lacking] = as_dosages(doses[lacking])
        if polyploid is not None:
            dosages[polyploid] = np.nan
    return doses, dosages, polyploid


def _stream_dosages(path: Path, n_samples: int, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Dosages]]:
    """Parses the file again, as far as the last SNP."""
    wanted = set(snps.tolist())
    for snp, record in zip(range(snps[-1] + 1), _records(_open(path), path), strict=False):
        if snp in wanted:
            doses, dosages, _ = _calls(record, n_samples)
            yield np.array([snp]), (as_dosages(doses) if dosages is None else dosages)[None, samples]


def read(path: Path, options: StudyOptions, ledger: Ledger) -> Source:
    _check_end(path)
    reader = _open(path)
    if not reader.samples:
        raise InputError(f"{path} lists sites but no samples. It needs a GT or DS field for each sample.")
    limits.check_size(path, n_samples=len(reader.samples))
    samples = Samples.of(str(path), as_words(reader.samples))
    n_autosomes = declared_autosomes(reader.raw_header)
    spool, no_calls = _Spool(len(samples)), np.full(len(samples), MISSING, np.uint8)
    sites: tuple[list[Any], ...] = ([], [], [], [], [])
    reasons = {MULTIALLELIC: bytearray(), "that fail FILTER (see --keep-filtered)": bytearray()}
    uncertain, n_polyploid, has_dosages = [], np.zeros(len(samples), np.int64), False
    meter = Meter(f"Reading {path}", "sites")
    for record in _records(reader, path):
        alternates = record.ALT
        # FILTER is None for PASS and for a dot.
        failures = (len(alternates) > 1, record.FILTER is not None and not options.keep_filtered)
        # htslib refuses stray spaces in most fields, but keeps them in these.
        name, alternate, reference = (
            word.strip() or "." for word in (record.ID or "", ",".join(alternates), record.REF)
        )
        site = (name, sys.intern(record.CHROM), record.POS, alternate, reference)
        for column, value in zip((*sites, *reasons.values()), (*site, *failures), strict=True):
            column.append(value)
        limits.check_size(path, n_snps=len(sites[0]))
        doses, dosages, polyploid = (
            (no_calls, None, None) if any(failures) else _calls(record, len(samples), options.hard_calls)
        )
        share = 0.0
        if dosages is not None:
            (doses,), (share,), has_dosages = *nearest(dosages[None]), True
        if polyploid is not None:
            n_polyploid += polyploid
        spool.append(doses)
        uncertain.append(share)
        meter.add()
    ledger.require("snps", len(sites[0]), 1, str(path))
    ledger.add_file(path)
    unreadable = {reason: np.array(flags, bool) for reason, flags in reasons.items()}
    polyploid = 2 * n_polyploid > np.sum(~np.any(list(unreadable.values()), axis=0))
    if n_stray := int(n_polyploid[~polyploid].sum()):
        ledger.notes.append(f"Took {counted(n_stray, 'polyploid call')} of {path} as missing.")
    return Source(
        str(path),
        samples,
        snp_frame(*sites),
        spool.stream,
        Sheet(str(path), [], {}),
        unreadable,
        dosages=partial(_stream_dosages, path, len(samples)) if has_dosages else None,
        uncertain=np.array(uncertain, np.float32).take if has_dosages else None,
        polyploid=polyploid,
        n_autosomes=n_autosomes,
    )
