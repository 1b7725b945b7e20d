"""Time one command, or one scan from Python."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import gpumdr
from gpumdr.backends import cpu
from gpumdr.results import files

GPUMDR = [Path(sys.executable).with_name("gpumdr")]
_REPLAYED_SECONDS, _REPLAYED_SHARE = 0.05, 0.04

# A child's peak memory starts from its parent's, so a small process of its own starts and times each command.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss / 1024}")
sys.exit(status != 0)
"""


class Timing(NamedTuple):
    seconds: float
    peak_mib: float


def flags(options):
    return [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]


def command(*arguments, **environment):
    with tempfile.NamedTemporaryFile("r") as record:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, record.name, *map(str, arguments)]
        done = subprocess.run(launch, capture_output=True, text=True, env=os.environ | environment)
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, arguments))} failed:\n{done.stdout}{done.stderr}")
        return Timing(*map(float, record.read().split()))


def cli_scan(source, **options):
    return command(*GPUMDR, "scan", source, "--force", *flags(options))


class _Replays:
    """The kernel fuses counting with screening. To tell them apart, some calls are repeated without the screen."""

    def __init__(self):
        self.kernel = cpu.screen_piece
        self.total = self.whole = self.counting = 0.0

    def __call__(self, matrix, planes, piece, *rest):
        started = time.perf_counter()
        n_found = self.kernel(matrix, planes, piece, *rest)
        finished = time.perf_counter()
        self.total += finished - started
        if self.whole < _REPLAYED_SECONDS + _REPLAYED_SHARE * self.total and n_found <= len(rest[-2].bound):
            self.kernel(matrix, planes, piece._replace(n_resamples=0), *rest)
            self.whole += finished - started
            self.counting += time.perf_counter() - finished
        return n_found

    @property
    def screening(self):
        return self.total * max(0, 1 - self.counting / self.whole) if self.whole else 0.0


def python_scan(source, out, **options):
    """The seconds that a scan takes in a running interpreter, and the seconds of each stage."""
    replays, started = _Replays(), time.perf_counter()
    with mock.patch.object(cpu, "screen_piece", replays):
        result = gpumdr.scan(source, **options)
    files.save(result, out)
    seconds, timings = (
        time.perf_counter() - started - replays.counting / options["threads"],
        result.summary["timings"],
    )
    in_backend, scoring = timings["counting_in_threads"] - replays.counting, timings["scoring_in_threads"]
    if options.get("search"):
        scoring = timings["scanning"]
    stages = {
        "reading": timings["reading"],
        "counting": (in_backend - replays.screening) / options["threads"],
        "screening": replays.screening / options["threads"],
        "scoring": scoring / options["threads"],
        "writing": seconds + replays.counting / options["threads"] - timings["reading"] - timings["scanning"],
    }
    return seconds, stages
