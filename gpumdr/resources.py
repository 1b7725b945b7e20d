"""The cores and memory that this job was given, which in a batch queue are fewer than the machine has."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

MIB = 2**20


def _cgroup_values(file: str, controller: str, root: Path, membership: Path) -> Iterator[list[str]]:
    """The fields of `file` in this process's control group and those above it, as any of them may set a limit.

    Version 2 lists one group with no controller name; version 1 has a tree for each controller.
    """
    if not membership.exists():
        return
    for line in membership.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            inside = Path(group.lstrip("/"))
            for folder in (inside, *inside.parents):
                if os.access(path := root / controller / folder / file, os.R_OK):
                    yield path.read_text().split()


def available_cores(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [(quota, period) for quota, period in _cgroup_values("cpu.max", "", root, membership)]
    version_1 = (_cgroup_values(f"cpu.cfs_{name}_us", "cpu", root, membership) for name in ("quota", "period"))
    quotas += [(quota, period) for (quota,), (period,) in zip(*version_1, strict=True)]
    return min([cores] + [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()])


def _process_limits() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave. They also count address space that libraries reserve and never fill."""
    process = psutil.Process()
    for name, counted in (("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")):
        if hasattr(psutil, name) and (limit := process.rlimit(getattr(psutil, name))[0]) != psutil.RLIM_INFINITY:
            used = process.memory_info()
            yield max(MIB, limit - max(0, getattr(used, counted) - used.rss))


def available_memory(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    limits = [
        *_cgroup_values("memory.max", "", root, membership),
        *_cgroup_values("memory.limit_in_bytes", "memory", root, membership),
    ]
    return min(
        [psutil.virtual_memory().total, *_process_limits()] + [int(limit) for (limit,) in limits if limit.isdigit()]
    )


def memory_budget(mebibytes: int | None) -> int:
    """The bytes that a job may use: `--memory`, but never more than it was given."""
    return min(available_memory(), mebibytes * MIB) if mebibytes else available_memory()
