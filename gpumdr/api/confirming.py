"""`gpumdr.replicate`."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

from gpumdr.api.keywords import ReplicateKeywords, StrPath
from gpumdr.api.results import Result
from gpumdr.api.scanning import Input
from gpumdr.api.spelling import verb
from gpumdr.confirm import replication
from gpumdr.confirm.replication import Replication
from gpumdr.options.replication import ReplicateOptions


@verb(ReplicateOptions)
def replicate(
    result: Result | str | Path, source: Input, config: StrPath | None = None, **options: Unpack[ReplicateKeywords]
) -> Replication:
    """Test the models of `result`, or of the files at that prefix, in the study `source`.

    `source` and the options that describe it are those of `scan`. With `out`, the files are written.
    """
    return replication.replicate(result, source, ReplicateOptions.parse(config, **options))
