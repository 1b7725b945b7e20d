"""One fit of the null model for all the shards of a prefix."""

from __future__ import annotations

import hashlib
import json
import logging
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gpumdr import methods
from gpumdr.arrays import Saved
from gpumdr.atomic import replacing
from gpumdr.options.null_model import NullOptions
from gpumdr.options.parsing import recorded
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan, use_of
from gpumdr.study.model import Study


def fit_settings(study: Study, options: ScanOptions) -> str:
    """All but the study that a fit depends on: its options, what the method needs of it, and the files it reads."""
    files = [options.condition] if isinstance(options.condition, Path) else []
    if isinstance(options.kinship, Path):
        from gpumdr.nulls.kinship_files import kinship_files

        files += kinship_files(options.kinship)
    digests = []
    for file in filter(Path.is_file, files):
        with file.open("rb") as source:
            digests.append(hashlib.file_digest(source, "sha256").hexdigest())
    use = use_of(study, methods.with_defaults(options))._replace(n_threads=1)
    return repr((recorded(options.only(NullOptions), absolute=True), use, digests))


def plan_with_shared_null(prefix: Path, key: str, plan: Callable[[Saved | None], Plan]) -> Plan:
    """The first shard fits the model and leaves it in PREFIX.null.npz, and the others wait for it.

    `key` names all that the fit depends on, and `plan` fits the model unless it is given one.
    """
    import filelock

    file = Path(f"{prefix}.null.npz")
    planned = plan(saved) if (saved := _read(file, key)) else None
    if planned and saved and planned.null.unscanned == saved.facts["unscanned"]:
        return planned
    lock = filelock.FileLock(f"{file}.lock")
    try:
        lock.acquire(timeout=2)
    except filelock.Timeout:
        logging.getLogger("gpumdr").info("Waiting for another shard to fit the null model.")
        lock.acquire()
    try:
        saved = None if planned else _read(file, key)
        planned = planned or plan(saved)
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
