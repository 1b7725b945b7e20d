"""What users are told when a GPU cannot be used. test_standin.py has the cases that need CuPy."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpumdr.backends import cuda
from gpumdr.backends.cuda import devices, nvrtc, probe
from gpumdr.errors import BackendError


def test_without_a_driver_cupy_is_not_imported():
    script = """
import sys
from gpumdr.backends.cuda import devices
devices.DRIVER_LIBRARY = "libabsent.so"
try:
    devices.probe()
except RuntimeError as error:
    print(error, any("cupy" in name for name in sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("No NVIDIA driver") and printed.endswith("False\n")


def test_a_stub_is_not_taken_for_the_driver(monkeypatch):
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda _: SimpleNamespace(cuDriverGetVersion=lambda _: 34))
    with pytest.raises(BackendError, match="stubs folder"):
        probe()


@pytest.mark.parametrize(
    ("version", "fix"), [(11080, "version 525"), (12040, r"\.\[cuda12\]"), (13010, r"\.\[cuda13\]")]
)
def test_the_fix_suits_the_driver(monkeypatch, version, fix):
    monkeypatch.setattr(devices, "_driver_version", lambda: version)
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "gpumdr.backends.cuda.cupy_gpu", raising=False)
    monkeypatch.delattr(cuda, "cupy_gpu", raising=False)
    with pytest.raises(BackendError, match=fix):
        probe()


def test_without_a_home_kernels_are_cached_in_the_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "absent")})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    nvrtc.place_cache()
    assert Path(os.environ["CUPY_CACHE_DIR"]).parents[1] == tmp_path
