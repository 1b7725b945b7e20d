"""Runs a given kernel variant on one study, for any number of calling threads."""

from __future__ import annotations

from itertools import count
from threading import Lock
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import by_anchor, by_resample
from gpumdr.backends.cuda.card import Gpu
from gpumdr.backends.cuda.job import TileLaunches
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.cuda.workspace import Workspace
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Survivors, Tile
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Tables


class Runner:
    """A thread queues its whole tile and then waits without the lock, so the card always has the next one."""

    def __init__(self, card: Gpu, genotypes: Genotypes, scan_order: NDArray[np.int32]) -> None:
        self.card = card
        self.workspace = Workspace(card, genotypes, scan_order)
        self._queueing = Lock()
        self._keys: WeakKeyDictionary[DigitPlanes, int] = WeakKeyDictionary()
        self._new_keys = count()
        self._running: WeakSet[TileLaunches] = WeakSet()

    def _key(self, traits: DigitPlanes) -> int:
        return self._keys.setdefault(traits, next(self._new_keys))

    def screen(
        self, variant: Variant, traits: DigitPlanes, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        partners_per_anchor = tile.partners_per_anchor
        n_entries = int(partners_per_anchor.sum()) * len(tile.resamples)
        if not n_entries:
            return Survivors.empty()
        tile = tile._replace(anchors=tile.anchors[: np.count_nonzero(partners_per_anchor)])
        with self.card.working():
            with self._queueing:
                job = TileLaunches(self.workspace, variant, traits, self._key(traits), tile, min(capacity, n_entries))
                (by_resample if variant.by_resample else by_anchor).enqueue(job, np.asarray(thresholds, np.float32))
                mark = self.card.mark()
                self._running.add(job)
            return job.survivors(mark)

    def can_tabulate(self, traits: DigitPlanes) -> bool:
        """Whether whole rows fit on the card, and the caller would not wait behind other threads' tiles."""
        needed = self.workspace.genotypes.planes.nbytes + traits.planes.nbytes
        return needed <= self.card.memory // 4 and not self._running

    def tabulate(self, traits: DigitPlanes, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        card, coding, (n_entries, order) = self.card, traits.coding, combinations.shape
        planes = self.workspace.genotypes.planes
        counts = np.empty((n_entries, coding.n_parts, coding.n_categories, 3**order))
        batch = max(1, self.workspace.piece // counts[0].nbytes)
        for start in range(0, n_entries, batch):
            chosen = slice(start, start + batch)
            size = counts[chosen].size
            with card.working():
                with self._queueing:
                    found = card.empty(size, np.int32)
                    card.launch(
                        Kernel.of("tabulate", order=order),
                        (-(-size // (3 * 128)),),
                        128,
                        genotypes=self.workspace.cached("rows", lambda: card.upload(planes.view(np.uint32))),
                        classes=self.workspace.cached(
                            (self._key(traits), "classes"), lambda: card.upload(traits.planes.view(np.uint32))
                        ),
                        combinations=card.upload(np.asarray(combinations[chosen], np.int32)),
                        resamples=card.upload(np.asarray(resamples[chosen], np.int32)),
                        counts=found,
                        n_entries=len(counts[chosen]),
                        n_classes=coding.n_classes,
                        n_words=2 * planes.shape[2],
                    )
                    mark = card.mark()
                counts[chosen].reshape(-1)[:] = card.download(found, size, mark)
        return Tables(order, counts)
