"""NVRTC builds the kernels for real GPUs, with everything in registers."""

from itertools import cycle

import pytest

from cuda_tools.nvrtc import SMALL_KERNELS, TARGETS, compile_kernel, library
from gpumdr.backends.cuda.sources import Kernel
from tests.cuda.variants import SOME_VARIANTS, TUNED

pytestmark = pytest.mark.skipif(library() is None, reason="NVRTC's pip package is not installed")

BUILDS = {
    *((variant.kernel, "90a") for variant in TUNED),
    *((variant.kernel, target) for variant in TUNED if variant.wide for target in TARGETS),
    *zip((variant.kernel for variant in SOME_VARIANTS), cycle(TARGETS)),
    *((kernel, target) for kernel in SMALL_KERNELS for target in TARGETS),
}


@pytest.mark.parametrize(("kernel", "target"), sorted(BUILDS), ids=str)
def test_kernels_compile_without_spills_or_warnings(kernel: Kernel, target):
    compiled = compile_kernel(kernel, target)
    assert compiled.local_bytes == 0
    assert "warning" not in compiled.log
    if kernel.name in ("screen", "margins"):
        assert ("b1.b1.s32.and.popc" in compiled.ptx) == ("cp.async" in compiled.ptx) == (target != "75")
