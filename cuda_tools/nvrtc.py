"""Compile kernels for real GPUs, and read what the compiler says of them."""

import re

from gpumdr.backends.cuda import nvrtc
from gpumdr.backends.cuda.nvrtc import Compiled
from gpumdr.backends.cuda.sources import Kernel

ARCHITECTURES = (75, 80, 89, 90, 120)
SMALL_KERNELS = [
    *map(Kernel, ("transpose", "gather", "sum_rows", "last_prefix_cell")),
    *(Kernel.of(name, missing=missing) for name in ("margins", "buckets", "snp_sums") for missing in (False, True)),
    *(Kernel.of("tabulate", order=order) for order in range(1, 6)),
    *(Kernel.of("ceilings", memory=memory) for memory in (False, True)),
]


def compilers() -> list[nvrtc.Nvrtc]:
    return list(filter(None, map(nvrtc.installed, nvrtc.MAJOR_VERSIONS)))


def spills(compiled: Compiled) -> bool:
    """Whether more than 16 words of a thread's state left its registers."""
    return int(re.findall(r"(\d+) bytes stack frame", compiled.log)[0]) > 64
