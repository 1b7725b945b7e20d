"""Time one command, or one scan from Python."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import gpumdr

GPUMDR = [Path(sys.executable).with_name("gpumdr")]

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


def python_scan(source, **options):
    """The seconds that a scan takes in a running interpreter."""
    started = time.perf_counter()
    gpumdr.scan(source, force=True, **options)
    return time.perf_counter() - started
