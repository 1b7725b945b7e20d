"""What loading has to tell the user: notes, drops by reason, and the files that it read."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.words import counted, some

Mask = NDArray[np.bool_]
NOUNS = {"samples": "sample", "snps": "SNP"}


@dataclass
class Ledger:
    notes: list[str] = field(default_factory=list)
    dropped: dict[str, dict[str, int]] = field(default_factory=lambda: {"samples": {}, "snps": {}})
    fingerprints: dict[str, str] = field(default_factory=dict)

    def note_samples(self, note: str, heading: str, ids: Iterable[str]) -> None:
        """Notes go into results and reports, which name no sample, so the ids are only logged."""
        self.notes.append(note)
        logging.getLogger("gpumdr").info("%s: %s.", heading, some(ids, 3))

    def count(self, kind: str, reason: str, count: int) -> None:
        if count:
            self.dropped[kind][reason] = self.dropped[kind].get(reason, 0) + int(count)

    def drop(self, kind: str, kept: Mask, failing: Mask, reason: str) -> None:
        """Clear `kept` where `failing`. Each sample or SNP is counted under its first reason only."""
        self.count(kind, reason, int(np.count_nonzero(kept & failing)))
        kept &= ~failing

    def drops_in_words(self, kind: str) -> str:
        reasons = self.dropped[kind]
        listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        return f"Dropped {counted(sum(reasons.values()), NOUNS[kind])}: {listed}." if reasons else ""

    def require(self, kind: str, n_left: int, least: int, name: str) -> None:
        if n_left < least:
            raise InputError(
                f"{name} leaves {counted(n_left, NOUNS[kind])} to scan, which is too few. "
                f"{self.drops_in_words(kind)} Check the input and the filters.".replace("  ", " ")
            )

    def add_file(self, path: Path) -> None:
        if str(path) not in self.fingerprints:
            with path.open("rb") as file:
                self.fingerprints[str(path)] = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

    def add_arrays(self, name: str, *arrays: NDArray) -> None:
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(
                "\0".join(array).encode() if array.dtype == object else np.ascontiguousarray(array).reshape(-1).data
            )
        self.fingerprints[name] = "values:" + digest.hexdigest()
