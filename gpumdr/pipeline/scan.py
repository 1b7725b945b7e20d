"""A scan: read the study, plan the job, run it from any checkpoint, and finish."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpumdr import methods
from gpumdr.engine import storage
from gpumdr.engine.advice import advice
from gpumdr.engine.checkpoint import Checkpoint
from gpumdr.engine.estimate import Estimate, scan_seconds
from gpumdr.engine.job import Job
from gpumdr.engine.memory import plan_memory
from gpumdr.engine.pools import Pool, local_pool, open_worker
from gpumdr.engine.scheduler import Progress, Scheduler, States
from gpumdr.engine.storage import Stored
from gpumdr.errors import InputError
from gpumdr.options.parsing import as_json, recorded
from gpumdr.options.scan import ScanOptions
from gpumdr.options.study import ALL_TRAITS
from gpumdr.pipeline.destination import claim, output_suffixes
from gpumdr.pipeline.finish import finish
from gpumdr.pipeline.identity import Identifier
from gpumdr.pipeline.limits import check_combinations
from gpumdr.pipeline.plan import Plan
from gpumdr.pipeline.traits import check_kind, check_permutations, for_each_trait, may_name_several, sum_up
from gpumdr.pipeline.variants import read_study
from gpumdr.readers.formats import as_input, input_paths
from gpumdr.resources import MIB
from gpumdr.results.tables import ResultTables
from gpumdr.results.traits import TraitTables, trait_prefix
from gpumdr.study.load import StudyReader
from gpumdr.study.model import Study
from gpumdr.words import counted

_log = logging.getLogger("gpumdr")
_START_AND_FINISH_SECONDS = 1.0

ProgressCallback = Callable[[Progress, Study], None]


Outcome = ResultTables | Estimate | Path
"""A dry run gives its estimate, and a shard the path of its file."""


def scan(input: Any, options: ScanOptions, progress: ProgressCallback | None = None) -> Outcome | TraitTables:
    # Both refuse options that would be ignored, which should not wait for the study.
    methods.with_defaults(options)
    output_suffixes(options)
    input = as_input(input)
    if options.shard and not all(data is None or input_paths(data) for data in (input, options.pheno, options.covar)):
        raise InputError("A merge reads the study again, so --shard needs its input, trait and covariates in files.")
    check_size = partial(check_combinations, options)
    read = partial(read_study, input, options, check_size)
    if may_name_several(options) and not isinstance(input, Study):
        reader = StudyReader(input, options, check_size)
        if len(traits := reader.trait_names()) > 1 or (options.pheno_name == ALL_TRAITS and traits != [ALL_TRAITS]):
            return _scan_traits(reader, traits, input, options, progress)
        read = partial(reader.study, traits[0])
    with claim(options, input):
        outcome = _scan_study(read, input, options, progress, {})
        _discard_checkpoint(options)
        return outcome


def _scan_traits(
    reader: StudyReader, traits: list[str], input: Any, options: ScanOptions, progress: ProgressCallback | None
) -> Outcome | TraitTables:
    def run(trait: str, its: ScanOptions) -> Any:
        # A merge reads all the traits again, as a table's other traits would otherwise pass for SNPs.
        together = {
            "traits": {"names": traits, "pheno_name": options.pheno_name, "prefix": options.out and options.out.name}
        }
        return _scan_study(partial(reader.study, trait), input, its, progress, together)

    for trait in traits:
        check_kind(reader.check(trait), options)
    outcomes = for_each_trait(traits, input, options, run)
    if options.dry_run:
        largest = max(outcomes.values(), key=lambda estimate: estimate.memory_mib)
        return replace(largest, seconds=sum(estimate.seconds for estimate in outcomes.values()))
    if options.shard:
        return outcomes[traits[-1]]
    summed = sum_up(outcomes, options)
    for trait in traits:
        _discard_checkpoint(replace(options, out=options.out and trait_prefix(options.out, trait)))
    return summed


def _scan_study(
    read: Callable[[], Study], input: Any, options: ScanOptions, progress: ProgressCallback | None, run: dict[str, Any]
) -> Outcome:
    """`run` is stored with the checkpoint."""
    started = time.perf_counter()
    study = read()
    if options.out and not options.dry_run:
        plan, checkpoint = _resume(storage.checkpoint_path(options.out, options.shard), input, study, options)
        checkpoint.stored.run.update(run)
    else:
        plan, checkpoint = Plan.of(study, options), None
    plan.prepare_searches()
    timings = {"reading": time.perf_counter() - started}
    _announce(plan)
    if "traits" in run and run["traits"]["names"][0] == options.pheno_name:
        check_permutations(len(run["traits"]["names"]), plan.job.permutations.count, options.alpha)
    if options.dry_run:
        return _estimate(plan, timings["reading"])
    report = (lambda state: progress(state, study)) if progress else None
    states, backend = _run(plan.job, checkpoint, report, timings)
    if checkpoint and options.shard:
        return checkpoint.file
    return finish(plan, states, {"input": as_json(input), "backend": backend, "timings": timings}, checkpoint)


def _discard_checkpoint(options: ScanOptions) -> None:
    if options.out and not options.shard and not options.dry_run:
        storage.checkpoint_path(options.out, None).unlink()


def _resume(file: Path, input: Any, study: Study, options: ScanOptions) -> tuple[Plan, Checkpoint]:
    """A file of another scan is never used, and is replaced only under --force."""
    identifier, stored = Identifier(study), None
    try:
        if file.exists():
            stored = storage.read(file)
            plan = identifier.plan(options, stored)
            if different := storage.differences(identifier.identity(plan), stored.identity):
                raise InputError(
                    f"{file} holds the work of another scan, which differs in {different}. Run that scan's "
                    "command to finish it, choose another --out, or add --force to discard it."
                )
            _log.info("Resuming from %s: the scan %s.", file, "has finished" if stored.finished else "goes on")
    except InputError:
        if not options.force:
            raise
        stored = None
    if stored is None:
        plan = identifier.plan(options, None)
        stored = Stored(identifier.identity(plan), options.shard or (1, 1), {"seconds": 0.0}, {})
    stored.attachments.update(identifier.attachments(plan))
    stored.run.update(input=as_json(input, absolute=True), options=recorded(plan.options, absolute=True))
    return plan, Checkpoint(file, plan.job, stored)


def _announce(plan: Plan) -> None:
    job = plan.job
    sizes = (
        f"{job.genotypes.n_samples:,} samples, {job.genotypes.n_snps:,} SNPs, "
        f"{counted(sum(map(job.n_to_score, job.orders)), 'combination')}, {job.permutations.count:,} permutations."
    )
    for note in [*plan.notes, sizes]:
        _log.info("%s", note)


@contextmanager
def open_pool(job: Job, n_threads: int) -> Iterator[Pool]:
    if address := job.hardware.scheduler:
        from gpumdr.engine.cluster import cluster_pool

        opened = cluster_pool(job, address)
    else:
        opened = local_pool(open_worker(job), n_threads)
    with opened as pool:
        yield pool


def _estimate(plan: Plan, reading_seconds: float) -> Estimate:
    job, memory = plan.job, plan_memory(plan.job)
    with open_pool(job, memory.n_threads) as pool:
        n_rescored = {order: plan.correction.n_rescored(order) for order in job.orders}
        seconds = scan_seconds(job, pool, memory.batch_size(pool.capacity.bytes_per_permutation), n_rescored)
        savings = advice(job, pool, seconds)
    return Estimate(
        job.genotypes.n_samples,
        job.genotypes.n_snps,
        {order: job.n_to_score(order) for order in job.orders},
        job.permutations.count,
        pool.description,
        _START_AND_FINISH_SECONDS + reading_seconds + seconds,
        memory.peak_bytes(pool.capacity.bytes_per_permutation) // MIB,
        savings,
    )


def _run(
    job: Job, checkpoint: Checkpoint | None, report: Callable[[Progress], None] | None, timings: dict[str, float]
) -> tuple[States, str]:
    """The finished states, and the backend's name."""
    states = checkpoint.states() if checkpoint else {}
    if checkpoint and states and checkpoint.stored.finished:
        checkpoint.save(states)  # so that a merge finds the study where it is now
        timings["scanning"] = checkpoint.earlier_seconds
        return states, checkpoint.stored.run["backend"]
    memory, started = plan_memory(job), time.perf_counter()
    with open_pool(job, memory.n_threads) as pool:
        _log.info("Scanning with the %s.", pool.description)
        if checkpoint:
            checkpoint.stored.run["backend"] = pool.backend
        batch_size = memory.batch_size(pool.capacity.bytes_per_permutation)
        states = Scheduler(job, pool, batch_size, checkpoint.save if checkpoint else None, report).run(states)
    timings["scanning"] = time.perf_counter() - started + (checkpoint.earlier_seconds if checkpoint else 0)
    if pool.worker:
        timings |= {f"{name}_in_threads": pool.worker.spent[name] for name in ("counting", "scoring")}
    return states, pool.backend
