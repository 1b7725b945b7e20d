"""Checkpoints and shards on disk. A shard's file is its checkpoint, kept once it is finished."""

from __future__ import annotations

import json
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Saved
from gpumdr.atomic import replacing
from gpumdr.errors import InputError
from gpumdr.version import __version__

FORMAT_VERSION = 2

_SETTLED_IN_FORMAT_1 = {"null_model": "glm", "shuffle": "random", "format_1": True}
"""Choices that became options later, and a mark for those that did not: see `Plan.format_1`."""


@dataclass(frozen=True, eq=False)
class Stored:
    identity: dict[str, Any]
    """What decides the result, by the name under which a message would blame it."""
    shard: tuple[int, int]
    """K of N, from 1."""
    run: dict[str, Any]
    """The input, options, backend and seconds spent, from which a merge reads the study again."""
    states: dict[int, Saved]
    """By order."""
    attachments: dict[str, Saved] = field(default_factory=dict)
    """The work of other stages, such as the null model."""
    settled: dict[str, Any] = field(default_factory=dict)
    """Options that the run must go on with, where the user leaves them at their defaults."""

    @property
    def finished(self) -> bool:
        return all(state.facts["finished"] for state in self.states.values())


def differences(first: dict[str, Any], second: dict[str, Any]) -> str:
    """Names what differs between two identities. Empty if nothing does."""
    return ", ".join(key for key in first | second if first.get(key) != second.get(key))


def checkpoint_path(prefix: Path, shard: tuple[int, int] | None) -> Path:
    return Path(f"{prefix}.shard-{shard[0]}-of-{shard[1]}.npz" if shard else f"{prefix}.checkpoint.npz")


def write(file: Path, stored: Stored) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        **{name: getattr(stored, name) for name in ("identity", "shard", "run", "settled")},
        "orders": {order: state.facts for order, state in stored.states.items()},
        "attachments": {name: saved.facts for name, saved in stored.attachments.items()},
    }
    owners = [*stored.states.items(), *stored.attachments.items()]
    arrays: dict[str, Any] = {
        f"{owner}/{name}": array for owner, saved in owners for name, array in saved.arrays.items()
    }
    try:
        with replacing(file) as (draft,), draft.open("wb") as output:
            np.savez(output, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    except OSError as error:
        raise OSError(
            f"Cannot save the checkpoint {file}: {error.strerror}. Once that is fixed, the same command resumes."
        ) from None


def read(file: Path) -> Stored:
    try:
        with file.open("rb") as source, np.load(source) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format_version"] <= FORMAT_VERSION:
            return (
                _stored(*_from_format_1(header, arrays)) if header["format_version"] == 1 else _stored(header, arrays)
            )
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{file} is damaged, or is not a gpumdr checkpoint ({error}). Run its scan again with --force."
        ) from None
    raise InputError(f"{file} was written by gpumdr {header['version']} in a newer format. Upgrade gpumdr.")


def _stored(header: dict[str, Any], arrays: dict[str, NDArray]) -> Stored:
    def saved(owner: str, facts: dict[str, Any]) -> Saved:
        start = f"{owner}/"
        return Saved(facts, {name.removeprefix(start): each for name, each in arrays.items() if name.startswith(start)})

    return Stored(
        header["identity"],
        tuple(header["shard"]),
        header["run"],
        {int(order): saved(order, facts) for order, facts in header["orders"].items()},
        {name: saved(name, facts) for name, facts in header["attachments"].items()},
        header["settled"],
    )


def _from_format_1(header: dict[str, Any], arrays: dict[str, NDArray]) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """It kept the steps of finished and unfinished batches together. A maximum takes no harm from a repeat."""
    names = {"combinations": "combinations", "scores": "scores"}
    names |= {name: f"done.{name}" for name in ("permutations", "ranks", "values")}
    moved = {f"{order}/{new}": arrays[f"{old}_{order}"] for order in header["orders"] for old, new in names.items()}
    return header | {"attachments": {}, "settled": _SETTLED_IN_FORMAT_1}, moved
