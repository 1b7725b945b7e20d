"""Join the shards of one scan into the result that a single run would give."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from gpumdr.engine import storage
from gpumdr.engine.shards import read_shards, shards_by_trait
from gpumdr.engine.state import ScanState
from gpumdr.engine.storage import Stored
from gpumdr.errors import InputError
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.destination import claim
from gpumdr.pipeline.finish import finish
from gpumdr.pipeline.identity import Identifier
from gpumdr.pipeline.traits import for_each_trait, sum_up
from gpumdr.pipeline.variants import read_study
from gpumdr.results.tables import ResultTables
from gpumdr.results.traits import TraitTables
from gpumdr.study.load import StudyReader
from gpumdr.study.model import Study

_PER_RUN = {field.name for field in dataclasses.fields(ScanOptions) if field.metadata["per_run"]}


def merge(prefixes: Iterable[str | Path], out: str | Path | None, force: bool) -> ResultTables | TraitTables:
    prefixes = list(prefixes)
    by_trait = {trait: read_shards(files) for trait, files in shards_by_trait(prefixes).items()}
    shards = next(iter(by_trait.values())) if by_trait else read_shards(prefixes)
    run = shards[0].run
    options, together = _options(run, out, force), run.get("traits")

    @cache
    def reader() -> StudyReader:
        return StudyReader(run["input"], replace(options, pheno_name=together["pheno_name"]) if together else options)

    def merge_trait(trait: str, its: ScanOptions) -> ResultTables:
        return _merge(lambda: reader().study(trait), by_trait[trait], its)

    if by_trait:
        return sum_up(for_each_trait(list(by_trait), run["input"], options, merge_trait), options)
    with claim(options, run["input"]):
        return _merge(
            lambda: reader().study(options.pheno_name) if together else read_study(run["input"], options),
            shards,
            options,
        )


def _options(run: dict[str, Any], out: str | Path | None, force: bool) -> ScanOptions:
    kept = {name: value for name, value in run["options"].items() if name not in _PER_RUN}
    return ScanOptions.parse(**kept, out=out, force=force)


def _merge(read: Callable[[], Study], shards: list[Stored], options: ScanOptions) -> ResultTables:
    started, source = time.perf_counter(), shards[0].run["input"]
    try:
        study = read()
    except InputError as error:
        raise InputError(
            f"A merge reads the study again. {error} If it has moved or needs another option, run shard 1 "
            "again with the new paths or option: that only records them."
        ) from None
    identifier = Identifier(study)
    plan = identifier.plan(options, shards[0])
    if different := storage.differences(identifier.identity(plan), shards[0].identity):
        raise InputError(
            f"{source} and the files that go with it differ from what the shards scanned, in {different}. "
            "Put the original files back, or run the shards again."
        )
    timings = {"reading": time.perf_counter() - started, "scanning": sum(shard.run["seconds"] for shard in shards)}
    states = {
        order: ScanState.merged([ScanState.restore(shard.states[order], plan.job) for shard in shards], plan.job)
        for order in plan.job.orders
    }
    backend = "+".join(sorted({shard.run["backend"] for shard in shards}))
    return finish(plan, states, {"input": source, "backend": backend, "timings": timings, "shards": len(shards)})
