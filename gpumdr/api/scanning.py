"""`gpumdr.scan` and `gpumdr.merge`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Unpack, overload

from numpy.typing import ArrayLike

from gpumdr.api.keywords import ScanKeywords, StrPath
from gpumdr.api.results import Result
from gpumdr.api.spelling import verb
from gpumdr.engine.estimate import Estimate
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.merge import merge as merge_shards
from gpumdr.pipeline.scan import ProgressCallback
from gpumdr.pipeline.scan import scan as run_scan
from gpumdr.results.tables import ResultTables
from gpumdr.study.model import Study

Input = StrPath | ArrayLike | Study
Shard = str | tuple[int, int]


@overload
def scan(
    input: Input,
    *,
    config: StrPath | None = None,
    progress: ProgressCallback | None = None,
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
    dry_run: bool | None = None,
    shard: Shard | None = None,
    **options: Unpack[ScanKeywords],
) -> Result | Estimate | Path:
    """Screen a study, with the options of `gpumdr scan` (underscores for dashes; `one` and `with_`).

    `input` is a path, a samples x SNPs array or frame with `pheno=`, or a pandas-plink array. Returns a `Result`,
    which `out=` also writes. A dry run returns an `Estimate` instead, and a shard the path of its file.
    """
    outcome = run_scan(input, ScanOptions.parse(config, dry_run=dry_run, shard=shard, **options), progress)
    return Result.of(outcome) if isinstance(outcome, ResultTables) else outcome


@verb()
def merge(prefixes: str | Path | Iterable[str | Path], *, out: str | Path | None = None, force: bool = False) -> Result:
    """Join the shards of one scan into the result that a single run would give."""
    return Result.of(merge_shards([prefixes] if isinstance(prefixes, str | Path) else prefixes, out, force))
