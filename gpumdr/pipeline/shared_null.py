"""One fit of the null model for all the shards of a prefix."""

from __future__ import annotations

import json
import logging
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gpumdr.arrays import Saved
from gpumdr.atomic import replacing
from gpumdr.pipeline.plan import Plan


def plan_with_shared_null(prefix: Path, key: str, plan: Callable[[Saved | None], Plan]) -> Plan:
    """The first shard fits the model and leaves it in PREFIX.null.npz, and the others wait for it.

    `key` names all that the fit depends on, and `plan` fits the model unless it is given one.
    """
    import filelock

    file = Path(f"{prefix}.null.npz")
    if saved := _read(file, key):
        return plan(saved)
    lock = filelock.FileLock(f"{file}.lock")
    try:
        lock.acquire(timeout=2)
    except filelock.Timeout:
        logging.getLogger("gpumdr").info("Waiting for another shard to fit the null model.")
        lock.acquire()
    try:
        planned = plan(saved := _read(file, key))
        # A model that needs no kinship is quicker to fit again than a stray file is to explain.
        if not saved and (planned.null.n_components or planned.null.facts(planned.study)["kind"] != "glm"):
            facts, arrays = planned.null.saved()
            header = np.frombuffer(json.dumps({"key": key, "facts": facts}).encode(), np.uint8)
            with replacing(file) as (draft,), draft.open("wb") as output:
                np.savez(output, header=header, **arrays)  # type: ignore[arg-type]
        return planned
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _read(file: Path, key: str) -> Saved | None:
    """None if the file is absent, damaged, or of another model, all of which a new fit puts right."""
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as archive:
        arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if header["key"] == key:
            logging.getLogger("gpumdr").info("Using the null model in %s.", file)
            return Saved(header["facts"], arrays)
    return None
