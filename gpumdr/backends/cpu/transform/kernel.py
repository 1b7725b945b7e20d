"""Screen pairs under every permutation of a coset, and queue the few tables that pass for the method's own bound."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.cpu.transform import sieve
from gpumdr.backends.cpu.transform.buckets import (
    SIZE,
    SLOTS,
    Buckets,
    Form,
    across_chunks,
    copy_sizes,
    fill_buckets,
)
from gpumdr.backends.cpu.transform.cells import table
from gpumdr.backends.cpu.transform.limits import Limits
from gpumdr.backends.cpu.transform.queue import PAIRS_ENTRIES, Float32s, Queue
from gpumdr.backends.cpu.transform.rows import Int32s
from gpumdr.backends.cpu.transform.shorts import widened
from gpumdr.backends.cpu.transform.stages import Room, product_stage, short_stage, sieve_bound, weigh, wide_stage
from gpumdr.backends.cpu.transform.terms import CHUNK, Shorts, TermLists, TermTable
from gpumdr.jit import inlined, keep_loops, lowest_bit, uncounted
from gpumdr.simd import (
    mask_bits,
    maximum,
    prefetch,
    registers,
)


class Anchors(NamedTuple):
    positions: Int32s
    lists: TermLists
    totals: Int32s
    """[anchor, bucket of a chunk, prefix cell, level and slot]"""
    short_totals: Shorts
    lost: Float32s
    """[anchor]: the most weight that it and the prefix lose to missing calls."""


class Partners(NamedTuple):
    positions: Int32s
    """[vector, half, lane], filled up with `NO_SNP`."""
    rows: Int32s
    margins: Int32s
    short_margins: Shorts
    lost: Float32s
    form: int


class Place(NamedTuple):
    vector: int
    half: int
    anchor: int
    bucket: int
    n_chunks: int


@inlined
def _prefetch_next(totals: NDArray) -> None:
    for index in range(totals.size, 2 * totals.size, 64 // totals.itemsize):
        prefetch(totals, index)


@inlined
def _enqueue(
    anchors: Anchors,
    partners: Partners,
    limits: Limits,
    room: Room,
    queue: Queue,
    at: Place,
    n_planes: int,
    n_queued: int,
) -> int:
    """The tables of one bucket that `room.bounds` lets pass.

    With only the product's sum at hand, a table has all of that in one cell. Its doses' sums are still right.
    """
    sums, short = registers(room.sums), partners.form == Form.SHORT.value
    margins, totals = registers(partners.margins)[at.vector, at.half, at.bucket], anchors.totals[at.anchor, at.bucket]
    for chunk in range(at.n_chunks):
        passed = mask_bits(registers(room.bounds)[chunk] >= 0.0)
        if not passed:
            continue
        for cell in range(n_planes * n_planes if short else 0):
            sums[0, SLOTS * cell + chunk] = widened(registers(room.short_sums)[0, SLOTS * cell + chunk], at.half)
        table(sums, margins, totals, chunk, n_planes, registers(room.cells))
        while passed:
            own, group, place, seen = lowest_bit(passed), n_queued // LANES, n_queued % LANES, 0
            for cell in range(len(room.cells)):
                size, total = room.sizes[at.half, cell, own], room.cells[cell, own]
                queue.sizes[group, cell, place], seen = size, seen + abs(total)
                queue.tallies[group, cell, place] = (total + size * limits.centre) * limits.step
            queue.squares[group, place] = (
                limits.weight - partners.lost[at.vector, at.half, own] - anchors.lost[at.anchor]
            )
            queue.entries[0, n_queued] = anchors.positions[at.anchor]
            queue.entries[1, n_queued] = partners.positions[at.vector, at.half, own]
            queue.entries[2, n_queued] = limits.resamples[at.bucket, chunk]
            queue.entries[3, n_queued] = short and seen > sieve.MOST_SEEN
            passed, n_queued = passed & passed - np.uint64(1), n_queued + 1
    return n_queued


@uncounted
def screen_partners(
    n_planes: int,
    terms: TermTable,
    anchors: Anchors,
    partners: Partners,
    limits: Limits,
    buckets: Buckets,
    room: Room,
    queue: Queue,
    start: int,
) -> tuple[int, int]:
    """Returns how many tables it has queued, and the `start` from which to go on, or 0 at the end.

    An anchor has `n_planes` classes in each cell of the prefix.
    """
    keep_loops()
    n_chunks, bundle, n_classes = len(terms.chunk_starts) - 1, len(buckets.sums), len(room.sums)
    sums, n_anchors, n_queued, short = (
        registers(room.sums),
        len(anchors.positions),
        0,
        partners.form == Form.SHORT.value,
    )
    for pair in range(start, len(partners.positions) * n_anchors):
        vector, anchor = pair // n_anchors, pair % n_anchors
        positions, position, slot = registers(partners.positions)[vector], anchors.positions[anchor], anchor % bundle
        if not mask_bits(maximum(positions[0], positions[1]) > position):
            continue
        if n_queued + PAIRS_ENTRIES > queue.entries.shape[1]:
            return n_queued, pair
        if slot == 0:
            together = min(bundle, n_anchors - anchor)
            fill_buckets(
                terms,
                partners.rows,
                vector,
                n_planes,
                anchors.lists,
                anchor // bundle,
                together,
                partners.form,
                buckets,
            )
        for half in range(2):
            copy_sizes(registers(buckets.sizes)[slot, half], n_classes, n_planes, sums)
            margins = registers(partners.margins)[vector, half, 0]
            table(sums, margins, anchors.totals[anchor, 0], SIZE, n_planes, registers(room.sizes)[half])
            lost = registers(partners.lost)[vector, half] + anchors.lost[anchor]
            weigh(limits, room, half, positions[half] > position, lost, partners.form)
        if short:
            sieve.weigh(registers(room.sizes), registers(room.short_weights))
        for turn in range(CHUNK if short else 2 * CHUNK):
            bucket, halves = turn % CHUNK, 1 + turn // CHUNK
            if short:
                short_sums, short_totals = registers(room.short_sums), anchors.short_totals[anchor, bucket]
                _prefetch_next(short_totals)
                across_chunks(registers(buckets.short_sums)[slot], n_planes + 0, bucket, n_planes, n_chunks, short_sums)
                short_margins, weights = (
                    registers(partners.short_margins)[vector, bucket],
                    registers(room.short_weights),
                )
                sieve.sum_squares(
                    short_sums, short_margins, short_totals, weights, n_planes, n_chunks, registers(room.squares)
                )
                lowest = limits.lowest[np.uint64(bucket)]
                halves = (mask_bits(sieve_bound(room, 0, SIZE) >= lowest) != 0) + 2 * (
                    mask_bits(sieve_bound(room, 1, SIZE) >= lowest) != 0
                )
            while halves:
                half, halves = 1 - (halves & 1), halves & halves - 1
                margins, totals = registers(partners.margins)[vector, half, bucket], anchors.totals[anchor, bucket]
                if short:
                    reached = short_stage(room, half, limits.needed[bucket], n_chunks)
                elif partners.form == Form.PRODUCT.value:
                    _prefetch_next(totals)
                    across_chunks(registers(buckets.products)[slot, half], 1, bucket, 1, n_chunks, sums)
                    reached = product_stage(room, half, margins[0], totals[0], limits.needed[bucket], n_chunks)
                else:
                    _prefetch_next(totals)
                    across_chunks(registers(buckets.sums)[slot, half], n_classes, bucket, n_planes, n_chunks, sums)
                    reached = wide_stage(room, half, margins, totals, limits.needed[bucket], n_planes, n_chunks)
                if reached:
                    at = Place(vector, half, anchor, bucket, n_chunks)
                    n_queued = _enqueue(anchors, partners, limits, room, queue, at, n_planes, n_queued)
    return n_queued, 0
