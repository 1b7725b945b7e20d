"""Several genotype files with the same samples, as one input."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers import limits
from gpumdr.readers.ids import Match, require_ids
from gpumdr.readers.source import Indices, Source, as_dosages
from gpumdr.words import counted, some

Chunks = Iterator[tuple[Indices, Any]]


def _place(source: Source) -> tuple[float, str, int]:
    """Files go by their first SNP, since a shell lists chr10 before chr2."""
    if source.snps.empty:
        return np.inf, "", 0
    name = re.sub("^chr", "", source.snps["chr"].iloc[0].lower())
    return int(name) if name.isdecimal() else np.inf, name, source.snps["pos"].iloc[0]


def _rows_in(source: Source, first: Source) -> Indices | None:
    """[sample of the first file]: its row in this one. None where they are in one order."""
    own, theirs = first.samples, source.samples
    require_ids(own, source.name)
    require_ids(theirs, first.name)
    if np.array_equal(own.iid, theirs.iid) and np.array_equal(own.fid, theirs.fid):
        return None
    match = Match.of(own, theirs.fid, theirs.iid)
    odd = [*match.unlisted(), *match.strangers()]
    if odd or len(own) != len(theirs):
        difference = f"only one of them has {some(odd, 3)}" if odd else "one of them has a sample twice"
        raise InputError(
            f"{own.origin} and {theirs.origin} must list the same samples, but {difference}. "
            "Cut the files down to the samples that they share, for example with `plink2 --keep`."
        )
    return np.argsort(match.owners(own, theirs.origin))


def _dosages(source: Source, snps: Indices, samples: Indices) -> Chunks:
    if source.dosages:
        return source.dosages(snps, samples)
    return ((chunk, as_dosages(doses)) for chunk, doses in source.stream(snps, samples))


@dataclass(frozen=True, eq=False)
class _Files:
    sources: list[Source]
    rows: list[Indices | None]
    starts: Indices

    def _shared_out(self, snps: Indices) -> Iterator[tuple[Source, Indices | None, int, Indices]]:
        parts = np.split(snps, np.searchsorted(snps, self.starts[1:]))
        for source, rows, start, part in zip(self.sources, self.rows, self.starts, parts, strict=True):
            if len(part):
                yield source, rows, start, part - start

    def stream(self, read: Callable[[Source, Indices, Indices], Chunks], snps: Indices, samples: Indices) -> Chunks:
        for source, rows, start, part in self._shared_out(snps):
            wanted, order = (samples, None) if rows is None else np.unique(rows[samples], return_inverse=True)
            for chunk, values in read(source, part, wanted):
                yield chunk + start, values if order is None else values.take(order, axis=1)

    def uncertain(self, snps: Indices) -> NDArray[np.float32]:
        parts = ((source.uncertain, part) for source, _, _, part in self._shared_out(snps))
        return np.concatenate([read(part) if read else np.zeros(len(part), np.float32) for read, part in parts])


def join(sources: list[Source]) -> Source:
    """The samples' order, and any trait, are those of the file with the first chromosome."""
    first, *others = sources = sorted(sources, key=_place)
    name, sizes = f"{first.name} (with {counted(len(others), 'more file')})", [len(each.snps) for each in sources]
    limits.check_size(name, n_snps=sum(sizes))
    files = _Files(sources, [None, *(_rows_in(source, first) for source in others)], np.cumsum([0, *sizes[:-1]]))
    reasons = dict.fromkeys(reason for source in sources for reason in source.unreadable)
    polyploid = np.zeros(len(first.samples), bool)
    for source, rows in zip(sources, files.rows, strict=True):
        if source.polyploid is not None:
            polyploid |= source.polyploid if rows is None else source.polyploid[rows]
    has_dosages = any(source.dosages for source in sources)
    return replace(
        first,
        name=name,
        snps=pd.concat([source.snps for source in sources], ignore_index=True),
        stream=partial(files.stream, lambda source, snps, samples: source.stream(snps, samples)),
        unreadable={
            reason: np.concatenate([s.unreadable.get(reason, np.zeros(len(s.snps), bool)) for s in sources])
            for reason in reasons
        },
        strays={column: partial(_why_stray, source, column) for source in sources for column in source.strays},
        dosages=partial(files.stream, _dosages) if has_dosages else None,
        uncertain=files.uncertain if has_dosages else None,
        polyploid=polyploid,
        n_autosomes=next((source.n_autosomes for source in sources if source.n_autosomes), None),
    )


def _why_stray(source: Source, column: str) -> str:
    return f"{source.name} {source.strays[column]()}"
