"""Several traits in one command. Each is scanned, or merged, exactly as it would be alone, under PREFIX.TRAIT."""

from __future__ import annotations

import glob
import logging
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from gpumdr.atomic import exclusively
from gpumdr.engine.storage import checkpoint_path
from gpumdr.errors import InputError
from gpumdr.methods import method_class
from gpumdr.options.scan import ScanOptions
from gpumdr.options.study import ALL_TRAITS
from gpumdr.pipeline.destination import claim, input_files, output_suffixes
from gpumdr.results import files
from gpumdr.results.tables import ResultTables
from gpumdr.results.traits import SUFFIX, TraitTables, save_table, trait_prefix
from gpumdr.study.model import Trait

Outcome = TypeVar("Outcome")

_log = logging.getLogger("gpumdr")


def may_name_several(options: ScanOptions) -> bool:
    """Only the trait file can settle it, since a column's own name may look like a list or a range."""
    name = options.pheno_name or ""
    return not options.combine and (name == ALL_TRAITS or "," in name or "-" in name)


def for_each_trait(
    traits: list[str], input: Any, options: ScanOptions, run: Callable[[str, ScanOptions], Outcome]
) -> dict[str, Outcome]:
    """`run` takes a trait and its own options. A finished trait keeps its checkpoint until all have finished."""
    own = {
        trait: replace(options, pheno_name=trait, out=options.out and trait_prefix(options.out, trait))
        for trait in traits
    }
    _check_destinations(own, input, options)
    outcomes = {}
    with exclusively(Path(f"{options.out}{SUFFIX}"), []) if _writes_results(options) else nullcontext():
        for number, (trait, its) in enumerate(own.items(), 1):
            _log.info("%s", f"Trait {number} of {len(own)}: {trait!r}.")
            with claim(replace(its, force=_may_replace(its)), input):
                outcomes[trait] = run(trait, its)
    return outcomes


def sum_up(results: dict[str, ResultTables], options: ScanOptions) -> TraitTables:
    traits = TraitTables.of(results)
    if options.out:
        save_table(traits, options.out)
    return traits


def check_kind(trait: Trait, options: ScanOptions) -> None:
    """So that the last trait is not refused only after the others have been scanned."""
    kinds = method_class(options.method, options.measure).traits
    if (options.scale and trait.kind != "binary") or not {trait.kind, "continuous"} & set(kinds):
        option = f"--scale {options.scale}" if options.scale else f"--method {options.method}"
        raise InputError(f"{option} cannot take {trait.name}, which is {trait.kind}. Scan that trait on its own.")


def check_permutations(n_traits: int, n_permutations: int, alpha: float) -> None:
    if n_permutations and n_traits > alpha * (n_permutations + 1):
        _log.warning(
            f"Across {n_traits} traits, no p-value from {n_permutations:,} permutations can reach {alpha:g}. For a "
            f"correction across traits, use --permutations {round(4 * n_traits / alpha) - 1}."
        )


def _writes_results(options: ScanOptions) -> bool:
    return options.out is not None and not options.shard and not options.dry_run


def _may_replace(options: ScanOptions) -> bool:
    """Files beside a checkpoint are those of this command's interrupted run, unless the checkpoint says otherwise."""
    return options.force or (options.out is not None and checkpoint_path(options.out, options.shard).exists())


def _check_destinations(own: dict[str, ScanOptions], input: Any, options: ScanOptions) -> None:
    if options.out is None:
        return
    inputs, writers = input_files(options, input), {f"{options.out}{SUFFIX}".casefold(): "the table of all traits"}
    files.check_destination(options.out, options.force, inputs, [] if options.shard else [SUFFIX])
    # A report or a merge of the prefix would take these for the result.
    for file in options.out.parent.glob(f"{glob.escape(options.out.name)}.*"):
        if re.fullmatch(r"\.json|\.shard-\d+-of-\d+\.npz", file.name.removeprefix(options.out.name)):
            raise InputError(f"{file} belongs to a scan of one trait. Choose another --out for these traits.")
    for trait, its in own.items():
        assert its.out
        for file in files.output_paths(its.out, output_suffixes(its)):
            if (other := writers.setdefault(str(file).casefold(), repr(trait))) != repr(trait):
                raise InputError(f"The trait {trait!r} and {other} would both write {file}. Rename that column.")
        files.check_destination(its.out, _may_replace(its), inputs, [] if options.shard else output_suffixes(its))
