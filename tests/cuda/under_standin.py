"""What test_standin.py runs, each in a process of its own: `python -m tests.cuda.under_standin NAME`."""

import logging
import sys

import numpy as np
import pytest

import gpumdr
from cuda_tools.standin import Driver
from gpumdr.backends.checkup import check_backend
from gpumdr.backends.cuda import CudaBackend, backend, nvrtc, probe
from gpumdr.backends.cuda.devices import open_gpu
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Tile
from gpumdr.engine import pools
from gpumdr.errors import BackendError
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, Screen
from tests.engine.test_brute_force import awkward_study

MIB = 2**20


def scan(**options):
    """Its backend, and the warnings that it logged. Its result is that of the cpu backend."""
    warnings, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: warnings.append(record.getMessage())
    logging.getLogger("gpumdr").addHandler(handler)
    study = awkward_study("plain")
    found, expected = (gpumdr.scan(study, permutations=40, threads=2, **each) for each in (options, {"backend": "cpu"}))
    assert found.models.equals(expected.models)
    assert found.summary["permutation_maxima"] == expected.summary["permutation_maxima"]
    return found.summary["backend"], " ".join(warnings)


def a_scan_stays_within_its_limits():
    """With both NVRTCs loaded, as after `import torch`, and a driver that takes only the older."""
    driver = Driver(free=[2**33, 2**33]).install()
    assert nvrtc.installed(13)
    assert scan()[0] == "cpu" and "cupy" not in sys.modules
    assert scan(devices=1)[0] == "cuda"
    assert driver.opened == {1}
    assert {version.partition(".")[0] for _, version in driver.sources.values()} == {"12"}
    driver.counts.clear()  # of the self-checks
    scan(devices=1)
    assert 0 < driver.counts["launches"] <= 40 and driver.counts["uploaded"] < MIB, driver.counts

    # Recounting survivors leaves the genotypes on the host.
    rng = np.random.default_rng(0)
    genotypes = Genotypes.from_doses(np.tile(rng.integers(0, 3, (1000, 1024), np.uint8), (40, 1)))
    study, traits = (genotypes, np.arange(40_000, dtype=np.int32)), DigitPlanes.observed(Coding(np.arange(1024) % 2, 2))
    entries = rng.integers(0, 40_000, (backend.LARGE_BATCH // 64, 2), np.int32)
    scanning, thresholds = CudaBackend(*study, 1), np.zeros((1, 1), np.float32)
    scanning.screen(Screen(Bound.PEARSON), traits, Tile((), range(1), range(2), range(1)), thresholds, 1)
    driver.counts.clear()
    expected = scanning.tabulate(traits, entries, 0 * entries[:, 0])
    assert not driver.counts
    # A search uploads them, but does not pin them.
    found = CudaBackend(*study, 1).tabulate(traits, entries, 0 * entries[:, 0])
    assert np.array_equal(found.counts, expected.counts)
    assert driver.counts["pinned"] < MIB < genotypes.planes.nbytes < driver.counts["uploaded"], driver.counts


def auto_leaves_out_the_gpus_that_fail():
    """One is held by another process, one is full, and one counts wrongly."""
    driver, faulty = Driver(free=[None, 20 * MIB, 2**33, 2**33]).install(), {2}
    wrong = "fmaf(deviations, scale * (1 + 3e-5f)", "fmaf(deviations, scale * (1 - 3e-5f)"
    driver.edit = lambda source, gpu: source.replace(*wrong) if gpu in faulty else source
    pools.GPU_START_SECONDS = 0
    name, warnings = scan()
    assert name == "cuda" and driver.launches_by_gpu[3, "screen"] > driver.launches_by_gpu[2, "screen"]
    assert all(text in warnings for text in ("GPU 0 failed", "GPU 1 has only 20 MiB", "NumPy backend on GPU 2"))

    faulty.add(3)
    backend._checked.clear()
    name, warnings = scan()
    assert name == "cpu" and "Not using the cuda backend" in warnings and "disagrees" in warnings
    for options, cause in [({"backend": "cuda"}, "disagrees"), ({"devices": "1,3"}, "GPU 1 has only")]:
        with pytest.raises(BackendError, match=cause):
            scan(**options)


def doctor_runs_the_permutation_kernels():
    driver = Driver(free=[None, 2**33], architecture=89).install()
    assert check_backend("cuda") == "GPU 1: Stand-in"
    kernels = {kernel for kernel, _ in driver.sources.values()}
    assert Variant(True, Bound.PEARSON, missing=True).kernel in kernels
    assert driver.launches_by_gpu[1, "transform"] and driver.launches_by_gpu[1, "buckets"]


def failures_name_their_fix():
    driver = Driver().install()
    gpu = open_gpu(0)
    with pytest.raises(BackendError, match=r"GPU 0 ran out of memory.*checkpoint"), gpu.working():
        gpu.empty(2**34, np.uint8)
    with pytest.raises(BackendError, match=r"GPU 0 failed.*checkpoint"), gpu.working():
        gpu.launch(Kernel("sum_rows"), (1, 1), 63, n_rows=64)
        gpu.download(gpu.empty(1, np.uint8), 1, gpu.mark())
    nvrtc.installed(12).cubin_file(Kernel("gather"), 90).write_bytes(b"damaged")
    with pytest.raises(BackendError, match=r"Delete .*gather.*\.cubin"), gpu.working():
        gpu.launch(Kernel("gather"), (1, 1), 128, sample_stride=0, row_words=0)

    driver.architecture, driver.version = 70, 13000
    assert probe()[0].architecture == 70  # which only the older NVRTC serves
    driver.architecture = 37
    with pytest.raises(BackendError, match=r"compute capability 3\.7.*cuda12"):
        probe()
    for status, fix in [(35, "uninstall CuPy"), (100, "CUDA_VISIBLE_DEVICES"), (803, "reboot")]:
        driver.start_status = status
        with pytest.raises(BackendError, match=fix):
            probe()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
