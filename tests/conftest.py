import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.study.files import example, write_bed

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which their licences keep out of the project."""
    folder = os.environ.get("GPUMDR_TEST_DATA")
    if not folder:
        pytest.skip("GPUMDR_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def bed(tmp_path):
    """The prefix of `example()` as PLINK files."""
    doses, status = example()
    return write_bed(tmp_path / "study", doses, status + 1)


@pytest.fixture
def plink(tmp_path):
    """Runs a PLINK program, and gives the prefix of its output."""

    def run(program, *arguments):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        command = [
            program,
            *map(str, arguments),
            "--memory",
            "640",
            "--threads",
            "1",
            "--out",
            tmp_path / "plink",
        ]
        subprocess.run(command, check=True, capture_output=True)
        return tmp_path / "plink"

    return run
