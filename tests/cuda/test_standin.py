"""The real CuPy and NVRTC, over a stand-in for the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA's wheels are for Linux")


@pytest.mark.parametrize(
    "name",
    [
        "a_scan_stays_within_its_limits",
        "auto_leaves_out_the_gpus_that_fail",
        "doctor_runs_the_permutation_kernels",
        "failures_name_their_fix",
    ],
)
def test_under_the_standin(name, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.cuda.under_standin", name],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"CUPY_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
