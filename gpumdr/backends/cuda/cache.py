"""What stays on the GPU from one tile to the next."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpumdr.backends.cuda.gpu import Buffer

Value = TypeVar("Value")

_MOST_ENTRIES = 4096
"""Of a shelf, however small they are."""


class _Entry(NamedTuple):
    value: Any
    nbytes: int
    last_use: int
    earlier_use: int
    """Its last use before it was dropped and made again, or -1."""


class _Shelf:
    """Entries in the order of their use, the oldest first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self.nbytes = 0

    def put(self, key: Hashable, entry: _Entry) -> None:
        self.entries[key] = entry
        self.nbytes += entry.nbytes

    def take(self, key: Hashable) -> _Entry:
        self.nbytes -= self.entries[key].nbytes
        return self.entries.pop(key)

    def oldest(self) -> Hashable:
        return next(iter(self.entries))

    def holds_within(self, room: int) -> bool:
        return self.nbytes <= room and len(self.entries) <= _MOST_ENTRIES


class ScanCache:
    """A scan goes round and round its SNPs, so dropping the least recently used would drop just what comes next.

    So only a quarter of the room works that way, for neighbouring tiles. The rest keeps what it has, and gives up an
    entry only if that went unused for a whole round of the one that would replace it.
    """

    def __init__(self, room: int) -> None:
        self._recent_room, self._kept_room = room // 4, room - room // 4
        self._recent, self._kept = _Shelf(), _Shelf()
        self._dropped: OrderedDict[Hashable, int] = OrderedDict()
        self._clock = count()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        for shelf in (self._recent, self._kept):
            if key in shelf.entries:
                entry = shelf.take(key)
                shelf.put(key, entry._replace(last_use=next(self._clock)))
                return entry.value
        value = make()
        self._recent.put(key, _Entry(value, _nbytes(value), next(self._clock), self._dropped.pop(key, -1)))
        while not self._recent.holds_within(self._recent_room):
            self._keep_or_drop(self._recent.oldest())
        return value

    def _keep_or_drop(self, key: Hashable) -> None:
        entry, kept = self._recent.take(key), self._kept
        kept.put(key, entry)
        while not kept.holds_within(self._kept_room):
            stale = kept.entries[kept.oldest()].last_use < entry.earlier_use
            dropped = kept.oldest() if stale else key
            self._dropped[dropped] = kept.take(dropped).last_use
        while len(self._dropped) > 4 * _MOST_ENTRIES:
            self._dropped.popitem(last=False)


def _nbytes(value: Any) -> int:
    if isinstance(value, Buffer | np.ndarray):
        return value.nbytes
    return sum(map(_nbytes, value)) if isinstance(value, tuple) else 0
