"""What `--pairs` changes in a plan."""

from __future__ import annotations

from dataclasses import replace

from gpumdr.errors import InputError
from gpumdr.options.output import OutputOptions
from gpumdr.options.scan import ScanOptions
from gpumdr.study.model import Study
from gpumdr.study.pair_list import PairList, read_pair_list


def with_pair_list(study: Study, options: ScanOptions) -> tuple[ScanOptions, PairList]:
    """Unless the user says otherwise, the orders are the file's, and all of its combinations are reported."""
    if options.pairs is None:
        return options, PairList({}, [])
    listed = read_pair_list(options.pairs, study.snps["id"])
    # A parsed value is never the default object itself, so a user's --order 2 counts as given.
    orders = tuple(listed.combinations) if options.order is ScanOptions.order else options.order
    if absent := [order for order in orders if order not in listed.combinations]:
        raise InputError(f"--pairs {options.pairs} has no combination of {absent[0]} SNPs to scan. Drop --order.")
    top = max(options.top, *map(len, listed.combinations.values())) if options.top is OutputOptions.top else options.top
    return replace(options, order=orders, top=top), listed
