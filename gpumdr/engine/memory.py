"""Fit a job into its memory, by smaller batches of permutations and then fewer threads. Neither changes a result."""

from __future__ import annotations

from typing import NamedTuple

from gpumdr.backends.cpu import memory_needed
from gpumdr.engine.job import Job
from gpumdr.errors import InputError
from gpumdr.resources import MIB, available_cores, available_memory, memory_budget

INTERPRETER = 300 * MIB
"""Python with its libraries and compiled code, which `--memory` does not count."""
_PER_THREAD = 40 * MIB
_PER_SNP = 300
_PER_CELL = 300
"""Of a reported model, in the result's frames."""
_LARGEST_BATCH = 1024
_BATCH_BYTES = 256 * MIB


class MemoryPlan(NamedTuple):
    n_threads: int
    fixed_bytes: int
    """All but a batch of permutations."""
    batch_bytes: int
    n_permutations: int

    def batch_size(self, bytes_per_permutation: int) -> int:
        return max(1, min(_LARGEST_BATCH, self.n_permutations, self.batch_bytes // bytes_per_permutation))

    def peak_bytes(self, bytes_per_permutation: int) -> int:
        return self.fixed_bytes + self.batch_size(bytes_per_permutation) * bytes_per_permutation


def plan_memory(job: Job) -> MemoryPlan:
    genotypes, options = job.genotypes, job.hardware
    shared, own = memory_needed(genotypes, job.permutations.orbits is not None)
    results = sum(min(job.top_sizes[0], job.n_combinations(order)) * 3**order * _PER_CELL for order in job.orders)
    fixed = (0 if genotypes.on_disk else genotypes.planes.nbytes) + shared + _PER_SNP * genotypes.n_snps + results
    per_thread = _PER_THREAD + own + max((search.bytes_per_thread for search in job.searches.values()), default=0)
    budget = min(memory_budget(options.memory), available_memory() - INTERPRETER)
    spare = budget - fixed - per_thread
    if spare < 0:
        raise InputError(
            f"This scan needs about {(budget - spare) // MIB + 1:,} MiB, and has {max(0, budget) // MIB:,} MiB. "
            "Give it more (--memory, or the job's own limit), scan fewer SNPs (--maf, --prune-r2, --chr), "
            "or lower --top."
        )
    n_threads = min(options.threads or available_cores(), 1 + spare // 2 // per_thread)
    room = min(_BATCH_BYTES, spare - (n_threads - 1) * per_thread)
    return MemoryPlan(n_threads, INTERPRETER + fixed + n_threads * per_thread, room, job.permutations.count)
