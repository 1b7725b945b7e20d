"""What would shorten a long job, for `--dry-run`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gpumdr.engine.job import Job
from gpumdr.engine.pools import Pool
from gpumdr.engine.shuffle import can_transform
from gpumdr.resources import available_cores
from gpumdr.study.genotypes import MISSING
from gpumdr.words import counted

_LONG_SECONDS = 3600
_SHARD_SECONDS = 4 * 3600


def advice(job: Job, pool: Pool, seconds: float) -> tuple[str, ...]:
    """The largest savings first."""
    return tuple(_savings(job, pool, seconds)) if seconds >= _LONG_SECONDS else ()


def _savings(job: Job, pool: Pool, seconds: float) -> Iterator[str]:
    n_permutations, order = job.n_scanned_permutations, max(job.orders)
    transformed = order in pool.capacity.transformed_pairs
    if job.exhaustive and not job.listed and not job.stand_ins and job.statistic.screen(order) is None:
        yield "This method scores every table. One with a screen, such as --method mbmdr, is far quicker."
    if n_permutations > 1 and not transformed:
        if can_transform(job) and job.permutations.shuffle != "group":
            yield "--shuffle group would count all the permutations in a few passes, if it suits the study."
        elif job.statistic.coding.n_parts > 1:
            yield "With folds, each permutation is a pass of its own. --folds 0 lets them share a few passes."
        yield f"The time is in proportion to --permutations, which is {n_permutations:,}."
    elif job.permutations.orbits and n_permutations >= job.permutations.orbits.coset_size:
        yield "Each further 1,024 permutations take another pass. Up to --permutations 1023 share one."
    if job.exhaustive and not job.listed and order > 1:
        yield (
            f"Half the SNPs would take 1/{2**order} of the time. "
            "--prune-r2 drops near copies, and --maf drops SNPs too rare to show an interaction."
        )
        if order > 2:
            yield "--with keeps only the combinations that hold chosen SNPs, and --search tries a share of them."
    if transformed and job.genotypes.level_counts[:, MISSING].any():
        yield "Missing calls about double the time, so imputed genotypes are quicker."
    if pool.worker and pool.backend != "cuda" and pool.n_threads() < available_cores():
        threads = counted(pool.n_threads(), "thread")
        yield f"This job has {available_cores()} cores and uses {threads}. See --threads and --memory."
    n_shards = max(2, math.ceil(seconds * job.shard[1] / _SHARD_SECONDS))
    if n_shards > job.shard[1]:
        yield f"--shard K/{n_shards} splits it among {n_shards:,} such machines, and `gpumdr merge` joins their parts."
