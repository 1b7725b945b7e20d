"""NVRTC builds the kernels for real GPUs, with nearly everything in registers."""

import sys
from itertools import cycle

import pytest

from cuda_tools.nvrtc import ARCHITECTURES, SMALL_KERNELS, spills
from gpumdr.backends.cuda import nvrtc
from tests.cuda.variants import SOME_TRANSFORMS, SOME_VARIANTS, TUNED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC's wheels are for Linux")

KERNELS = [*(variant.kernel for variant in SOME_VARIANTS + SOME_TRANSFORMS), *SMALL_KERNELS]
BUILDS = {
    *((variant.kernel, 90, 12) for variant in TUNED),
    # Five architectures and two compilers, so that each meets each.
    *zip(KERNELS, cycle(ARCHITECTURES), cycle(nvrtc.MAJOR_VERSIONS)),
}


@pytest.mark.parametrize(("kernel", "architecture", "major"), sorted(BUILDS), ids=str)
def test_kernels_compile_without_spills_or_warnings(kernel, architecture, major):
    compiled = nvrtc.installed(major).compile(kernel, architecture)
    assert not spills(compiled)
    assert "warning" not in compiled.log
    if kernel.name in ("screen", "margins"):
        assert ("b1.b1.s32.and.popc" in compiled.ptx) == (80 <= architecture <= 90) != ("u8.s8.s32" in compiled.ptx)
