"""The files of a run, claimed before it starts."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpumdr.atomic import exclusively
from gpumdr.engine import storage
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.gene_tables import has_gene_pairs
from gpumdr.readers.formats import input_paths
from gpumdr.results import files


def input_files(options: ScanOptions, input: Any) -> list[Path]:
    named = [getattr(options, field.name) for field in dataclasses.fields(options) if field.name != "out"]
    return [*input_paths(input), *(value for value in named if isinstance(value, Path))]


def output_suffixes(options: ScanOptions) -> list[str]:
    optional = {
        ".permutations.npy": options.save_permutations,
        ".snps.tsv": options.search == "gibbs",
        ".genes.tsv": bool(options.collapse) or has_gene_pairs(options),
        ".scores.tsv": options.aggregate,
    }
    return [*(suffix for suffix, written in optional.items() if written), *files.SUFFIXES]


@contextmanager
def claim(options: ScanOptions, input: Any) -> Iterator[None]:
    """Check the destination before any long work, and keep other runs out of it."""
    if options.out is None:
        yield
        return
    inputs = input_files(options, input)
    suffixes = [] if options.shard else output_suffixes(options)
    files.check_destination(options.out, options.force, inputs, suffixes)
    if options.dry_run:
        yield
        return
    checkpoint = storage.checkpoint_path(options.out, options.shard)
    targets = [checkpoint, *files.output_paths(options.out, suffixes)]
    with exclusively(checkpoint if options.shard else options.out, targets):
        # The lock's last holder may have finished a moment ago.
        files.check_destination(options.out, options.force, inputs, suffixes)
        yield
