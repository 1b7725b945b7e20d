"""What stays on the GPU when a scan does not fit."""

import weakref

import numpy as np

from gpumdr.backends.cuda.cache import ScanCache


def misses(cache, keys):
    """Each entry has 10 bytes."""
    made = []
    for key in keys:
        assert cache.get(key, lambda key=key: made.append(key) or (key, np.empty(10, np.uint8)))[0] == key
    return len(made)


def test_a_round_that_is_a_little_too_long_mostly_hits():
    cache, one_round = ScanCache(1000), [key for span in range(120) for key in (span, "traits", span)]
    assert misses(cache, one_round) == 121
    # Three quarters of the room hold 75 of the spans. Dropping the least recently used would miss all 120.
    assert [misses(cache, one_round) for _ in range(3)] == [45] * 3


def test_a_finished_pass_gives_up_its_room():
    cache = ScanCache(1000)
    misses(cache, [*range(200)] * 2)
    assert [misses(cache, range(200, 290)) for _ in range(4)][-1] == 0


def test_it_holds_no_more_than_its_room():
    cache = ScanCache(1000)
    values = [weakref.ref(cache.get(key, lambda: np.empty(10, np.uint8))) for key in range(300)]
    assert sum(value() is not None for value in values) == 100
