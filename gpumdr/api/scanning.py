"""`gpumdr.scan` and `gpumdr.merge`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, Unpack, overload

from numpy.typing import ArrayLike

from gpumdr.api.keywords import ScanKeywords, StrPath
from gpumdr.api.results import Result
from gpumdr.api.spelling import verb
from gpumdr.api.traits import TraitResults
from gpumdr.engine.estimate import Estimate
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.merge import merge as merge_shards
from gpumdr.pipeline.scan import ProgressCallback
from gpumdr.pipeline.scan import scan as run_scan
from gpumdr.results.tables import ResultTables
from gpumdr.results.traits import TraitTables
from gpumdr.study.model import Study

Input = StrPath | Sequence[StrPath] | ArrayLike | Study
Shard = str | tuple[int, int]
Names = str | list[str] | tuple[str, ...]


@overload
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
    pheno_name: str | None = None,
    dry_run: Literal[False] = False,
    shard: None = None,
    **options: Unpack[ScanKeywords],
) -> Result: ...
@overload
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
    pheno_name: list[str] | tuple[str, ...],
    dry_run: Literal[False] = False,
    shard: None = None,
    **options: Unpack[ScanKeywords],
) -> TraitResults: ...
@overload
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
    pheno_name: Names | None = None,
    dry_run: Literal[True],
    shard: Shard | None = None,
    **options: Unpack[ScanKeywords],
) -> Estimate: ...
@overload
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
    pheno_name: Names | None = None,
    dry_run: Literal[False] = False,
    shard: Shard,
    **options: Unpack[ScanKeywords],
) -> Path: ...
@verb(ScanOptions)
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
    pheno_name: Names | None = None,
    dry_run: bool | None = None,
    shard: Shard | None = None,
    **options: Unpack[ScanKeywords],
) -> Result | TraitResults | Estimate | Path:
    """Screen a study, with the options of `gpumdr scan` (underscores for dashes; `one` and `with_`).

    `input` is a path or several, a samples x SNPs array or frame with `pheno=`, or a pandas-plink array. Returns a
    `Result`, or `TraitResults` for several traits, which `out=` also writes. A dry run returns an `Estimate`
    instead, and a shard the path of its file.
    """
    checked = ScanOptions.parse(config, pheno_name=pheno_name, dry_run=dry_run, shard=shard, **options)
    outcome = run_scan(input, checked, progress)
    if isinstance(outcome, ResultTables) and isinstance(pheno_name, list | tuple) and len(pheno_name) == 1:
        outcome = TraitTables.of({pheno_name[0]: outcome})
    return outcome if isinstance(outcome, Estimate | Path) else _public(outcome)


@verb()
def merge(
    prefixes: str | Path | Iterable[str | Path], *, out: str | Path | None = None, force: bool = False
) -> Result | TraitResults:
    """Join the shards of one scan into the result that a single run would give."""
    return _public(merge_shards([prefixes] if isinstance(prefixes, str | Path) else prefixes, out, force))


def _public(tables: ResultTables | TraitTables) -> Result | TraitResults:
    return Result.of(tables) if isinstance(tables, ResultTables) else TraitResults(**vars(tables))
