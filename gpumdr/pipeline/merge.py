"""Join the shards of one scan into the result that a single run would give."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable
from pathlib import Path

from gpumdr.engine import storage
from gpumdr.engine.shards import read_shards
from gpumdr.engine.state import ScanState
from gpumdr.errors import InputError
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.destination import claim
from gpumdr.pipeline.finish import finish
from gpumdr.pipeline.identity import Identifier
from gpumdr.results.tables import ResultTables
from gpumdr.study.load import load_study

_PER_RUN = {field.name for field in dataclasses.fields(ScanOptions) if field.metadata["per_run"]}


def merge(prefixes: Iterable[str | Path], out: str | Path | None, force: bool) -> ResultTables:
    shards = read_shards(list(prefixes))
    run = shards[0].run
    kept = {name: value for name, value in run["options"].items() if name not in _PER_RUN}
    options = ScanOptions.parse(**kept, out=out, force=force)
    with claim(options, Path(run["input"])):
        started = time.perf_counter()
        try:
            study = load_study(run["input"], options)
        except InputError as error:
            raise InputError(
                f"A merge reads the study again. {error} If it has moved, run shard 1 again with the new paths: "
                "that only records them."
            ) from None
        identifier = Identifier(study)
        plan = identifier.plan(options, shards[0])
        if different := storage.differences(identifier.identity(plan), shards[0].identity):
            raise InputError(
                f"{run['input']} and the files that go with it differ from what the shards scanned, in "
                f"{different}. Put the original files back, or run the shards again."
            )
        timings = {"reading": time.perf_counter() - started, "scanning": sum(shard.run["seconds"] for shard in shards)}
        states = {
            order: ScanState.merged([ScanState.restore(shard.states[order], plan.job) for shard in shards], plan.job)
            for order in options.order
        }
        backend = "+".join(sorted({shard.run["backend"] for shard in shards}))
        return finish(
            plan, states, {"input": run["input"], "backend": backend, "timings": timings, "shards": len(shards)}
        )
