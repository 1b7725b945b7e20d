"""Cut a shard's combinations and a batch's permutations into tiles."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from gpumdr.backends.protocol import NO_SNP, Stack, Tile, even_slices
from gpumdr.engine.job import Job

_ALIGNMENT = 512
"""Backends count partners in blocks, and this is a whole number of any of them."""
_TRANSFORMED_ANCHORS = 128
"""Enough to pay for what each partner needs once."""
_LONGEST_RUN = 1024
_UNSCREENED_CELLS = 4e6
"""About a tenth of a second of scoring."""


class Shape(NamedTuple):
    """The most that one tile holds. It sets only the speed, never the result."""

    anchors: int
    partners: int
    resamples: int


def choose_shape(
    job: Job, order: int, n_resamples: int, tile_entries: float, n_workers: int, transformed_pairs: float = 0
) -> Shape:
    """With `transformed_pairs`, a tile has every resample, since one transform gives them all."""
    coding, n_snps = job.statistic.coding, job.genotypes.n_snps
    if transformed_pairs and n_resamples > 1:
        partners = _ALIGNMENT * max(2, round(math.sqrt(8 * transformed_pairs) / _ALIGNMENT))
        anchors = max(_TRANSFORMED_ANCHORS, int(transformed_pairs / min(partners, n_snps)))
        shares = max(16, job.n_combinations(order) // (4 * n_workers * min(partners, n_snps)))
        return Shape(min(anchors, shares) if n_workers > 1 else anchors, partners, n_resamples)
    n_cells = 3**order * coding.n_parts
    entries = tile_entries
    if job.statistic.screen(order) is None:
        entries = _UNSCREENED_CELLS / (n_cells + job.genotypes.n_samples / 100)
    # A small job still needs tiles for every worker.
    entries = min(entries, max(entries / 16, job.n_combinations(order) * n_resamples / (8 * n_workers)))
    resamples = min(n_resamples, max(16, int(entries / (64 * min(n_snps, 4096)))))
    resamples = -(-n_resamples // -(-n_resamples // resamples))
    pairs = entries / resamples
    partners = _ALIGNMENT * max(4, round((pairs if order == 1 else 8 * math.sqrt(pairs)) / _ALIGNMENT))
    return Shape(max(16, int(pairs / min(partners, n_snps))), partners, resamples)


def tiles(job: Job, order: int, n_resamples: int, shape: Shape) -> Iterator[Tile]:
    """The tiles of the job's shard. Common SNPs come first: they score highest, so floors rise early."""
    for prefix, anchors, partners in _rows(job, order):
        for end in range(len(anchors), 0, -shape.anchors):
            strip = anchors[max(0, end - shape.anchors) : end]
            first = max(partners.start, strip.start + 1)
            for start in reversed(range(first - first % shape.partners, partners.stop, shape.partners)):
                some_partners = range(max(start, first), min(start + shape.partners, partners.stop))
                for resample in range(0, n_resamples if some_partners else 0, shape.resamples):
                    yield Tile(
                        prefix, strip, some_partners, range(resample, min(resample + shape.resamples, n_resamples))
                    )


class TileRun(NamedTuple):
    """Consecutive tiles that go to a worker, and are scored, as one."""

    tiles: tuple[Tile, ...]
    n_entries: int


def in_runs(some: Iterator[Tile], shape: Shape, n_snps: int) -> Iterator[TileRun]:
    """Above order 2, a prefix may have so few entries that handling it alone would cost more than counting it."""
    run, n_entries, n_earlier = [], 0, 0
    enough = shape.anchors * min(shape.partners, n_snps) * shape.resamples // 2
    for tile in some:
        run.append(tile)
        n_entries += tile.n_entries
        # A run is screened under the floors of those before it, so it must not dwarf them.
        if len(run) >= _LONGEST_RUN or not tile.prefix or n_entries >= min(enough, n_earlier / 4):
            yield TileRun(tuple(run), n_entries)
            run, n_entries, n_earlier = [], 0, n_earlier + n_entries
    if run:
        yield TileRun(tuple(run), n_entries)


def _rows(job: Job, order: int) -> Iterator[tuple[tuple[int, ...], range, range]]:
    """Each prefix with its anchors and partners. Shards take turns at anchors, so their work is equal."""
    n_snps, (shard, n_shards) = job.genotypes.n_snps, job.shard
    if order == 1:
        ends = [job.n_leading * part // n_shards for part in (shard, shard + 1)]
        yield (), range(NO_SNP, 0), range(*ends)
    elif order == 2:
        yield (), range(shard, min(job.n_leading, n_snps - 1), n_shards), range(job.first_partner, n_snps)
    else:
        for first in reversed(range(min(job.n_leading, n_snps - order + 1))):
            for rest in combinations(range(first + 1, n_snps - 2), order - 3):
                prefix = (first, *rest)
                offset = (shard + sum(prefix)) % n_shards
                yield prefix, range(prefix[-1] + 1 + offset, n_snps - 1, n_shards), range(n_snps)


def split(stack: Stack) -> list[Stack]:
    """In two, for a stack of several entries. With every partner, a tile has one anchor and one resample."""
    if len(stack) > 1:
        return [stack[: len(stack) // 2], stack[len(stack) // 2 :]]
    if stack.every_partner:
        return [replace(stack, partners=half) for half in even_slices(stack.partners, -(-len(stack.partners) // 2))]
    return [part for half in halves(*stack.tiles()) for part in Stack.group([half])]


def halves(tile: Tile) -> list[Tile]:
    """Split a tile of several entries, keeping its resamples together as long as possible."""
    partners = range(max(tile.partners.start, tile.anchors.start + 1), tile.partners.stop)
    tile = tile._replace(partners=partners)
    side = next(side for side in ("anchors", "partners", "resamples") if len(getattr(tile, side)) > 1)
    whole = getattr(tile, side)
    first, second = (tile._replace(**{side: half}) for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]))
    # Common SNPs come first, as in `tiles`, and so does the observed trait of a joint pass.
    parts = [first, second] if side == "resamples" else [second, first]
    return [part for part in parts if part.n_entries]
