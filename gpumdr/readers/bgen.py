"""BGEN and its .sample file, through the bgen package. The second allele is counted."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import limits
from gpumdr.readers.columns import as_words
from gpumdr.readers.dosages import Rounded
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.progress import Meter
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet, gather
from gpumdr.readers.source import MULTIALLELIC, Dosages, Indices, Source, chunks, snp_frame
from gpumdr.readers.text import read_rows


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    try:
        from bgen import BgenReader
    except ImportError:
        raise InputError(f"Reading {path} needs the bgen package. Run `pip install 'gpumdr[bgen]'`.") from None
    # The package logs to the root logger, to which Python would add a handler that prints all our notes again.
    logging.root.addHandler(silent := logging.NullHandler())
    try:
        with BgenReader(str(path.absolute()), delay_parsing=True) as reader:
            yield reader
    except InputError:
        raise
    except (ValueError, RuntimeError, IndexError, OverflowError) as error:
        raise InputError(f"Cannot read {path} as BGEN: {error}. Copy or write it again.") from None
    finally:
        logging.root.removeHandler(silent)


def _read_samples(path: Path, ledger: Ledger) -> tuple[Samples, Sheet]:
    """Its second line gives each column's type, which is 0 for the ids and the share of missing calls."""
    rows = read_rows(path)
    (_, header), (number, types) = next(rows), next(rows, (2, [""]))
    if types[0] != "0":
        raise InputError(f"{path} line {number} must give the columns' types, starting with 0, as in a .sample file.")
    lines, values = gather(rows, range(len(header)))
    ledger.add_file(path)
    data = {name: column for name, column, kind in zip(header, values, types, strict=True) if kind != "0"}
    fid, iid = values[:2] if [name.upper() for name in header[1:2]] == ["ID_2"] else (None, values[0])
    sex = next((as_words(column) for name, column in data.items() if name.lower() == "sex"), None)
    samples = Samples.of(str(path), as_words(iid), None if fid is None else as_words(fid), sex=sex)
    traits = [name for name, kind in zip(header, types, strict=True) if kind in ("B", "P")]
    return samples, Sheet(str(path), list(data), data, lines, trait_name=traits[0] if len(traits) == 1 else None)


def _stream(path: Path, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Dosages]]:
    # Without an index file the reader finds a variant only by walking to it, which skips the genotypes.
    with _reader(path) as reader:
        variants = enumerate(reader)
        for chunk in chunks(snps, len(samples)):
            values = np.empty((len(chunk), len(samples)), np.float32)
            for snp, row in zip(chunk.tolist(), values, strict=True):
                variant = next(variant for place, variant in variants if place == snp)
                ploidy = variant.ploidy
                if ploidy.max() > 2:
                    raise InputError(f"{path} has polyploid calls at {variant.rsid}. Only two copies can be scanned.")
                # A haploid call counts as 0 or 2.
                dosage = variant.alt_dosage
                row[:] = (dosage if ploidy.min() == 2 else np.where(ploidy == 1, 2 * dosage, dosage))[samples]
            yield chunk, values


def read(path: Path, options: StudyOptions, ledger: Ledger) -> Source:
    listing, sites, meter = options.sample or path.with_suffix(".sample"), [], Meter(f"Reading {path}", "variants")
    with _reader(path) as reader:
        n_samples, n_snps = reader.header.nsamples, reader.header.nvariants
        limits.check_size(path, n_samples, n_snps)
        if options.sample or listing.exists():
            samples, sheet = _read_samples(listing, ledger)
        elif reader.header.has_sample_ids:
            samples, sheet = Samples.of(str(path), np.array(reader.samples, object)), Sheet(str(path), [], {})
        else:
            raise InputError(f"{path} holds no sample ids, and {listing} does not exist. Name that file with --sample.")
        if len(samples) != n_samples:
            raise InputError(f"{listing} lists {len(samples):,} samples, but {path} holds {n_samples:,}. See --sample.")
        end = 0
        for variant in reader:
            name = next((name for name in (variant.rsid, variant.varid) if name not in ("", ".")), ".")
            other, *counted = variant.alleles
            sites.append((name, sys.intern(variant.chrom or "0"), variant.pos, ",".join(counted), other))
            end = variant.next_variant_offset
            meter.add()
    if len(sites) < n_snps or end > path.stat().st_size:
        raise InputError(f"{path} is truncated: it should hold {n_snps:,} variants. Copy or write it again.")
    ledger.require("snps", n_snps, 1, str(path))
    snps, dosages = snp_frame(*zip(*sites, strict=True)), partial(_stream, path)
    rounded, unreadable = Rounded(dosages, n_snps), {MULTIALLELIC: np.array(["," in site[3] for site in sites])}
    return Source(
        str(path), samples, snps, rounded, sheet, unreadable, dosages=dosages, uncertain=rounded.uncertain.take
    )
