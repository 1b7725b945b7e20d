"""Every stream of random numbers that a scan draws from its seed.

No two uses share a key, so none can disturb another. A key never changes, because stored runs depend on it.
"""

from collections.abc import Iterable

from numpy.random import PCG64, Generator, default_rng


def permutation(seed: int, index: int) -> PCG64:
    return PCG64([seed, 1, index])


def folds(seed: int) -> Generator:
    return default_rng([seed, 2])


def search(seed: int, order: int, permutation: int | None) -> Generator:
    return default_rng([seed, 3, order, 0 if permutation is None else 1 + permutation])


def explicit_test(seed: int, counts: Iterable[int]) -> Generator:
    """A table has at least 18 counts, so the key is longer than any search's."""
    return default_rng([seed, 3, *counts])


def gamma_sample(seed: int, order: int, permutation: int) -> Generator:
    return default_rng([seed, 4, order, permutation])


def qq_sample(seed: int) -> Generator:
    return default_rng([seed, 40])


def orbits(seed: int) -> PCG64:
    return PCG64([seed, 20])


def balance(seed: int) -> Generator:
    return default_rng([seed, 50])


def genotype_shuffle(seed: int, permutation: int) -> Generator:
    return default_rng([seed, 51, permutation])


def bootstrap(seed: int, counts: Iterable[int]) -> Generator:
    return default_rng([seed, 52, *counts])


def subsamples(seed: int, counts: Iterable[int]) -> Generator:
    return default_rng([seed, 53, *counts])
