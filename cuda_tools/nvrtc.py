"""Compile kernels for a real GPU with NVRTC, which needs no driver."""

import ctypes
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from gpumdr.backends.cuda.sources import NVRTC_OPTIONS, Kernel

TARGETS = ("75", "80", "89", "90a", "120")
SMALL_KERNELS = [
    *map(Kernel, ("transpose", "gather", "sum_rows", "last_prefix_cell")),
    *(Kernel.of("margins", missing=missing) for missing in (False, True)),
    *(Kernel.of("tabulate", order=order) for order in range(1, 6)),
    *(Kernel.of("ceilings", memory=memory) for memory in (False, True)),
]


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str
    registers: int
    local_bytes: int
    """Spills and stack frames."""
    log: str


@cache
def library() -> Any:
    """NVRTC from its pip package, or None."""
    spec = find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else None
    paths = sorted(path for folder in folders or () for path in Path(folder).glob("*/lib/libnvrtc.so.*"))
    if not paths:
        return None
    # NVRTC opens its builtins by name, which finds them only if they are loaded already.
    for builtins in paths[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(paths[0]))


def _output(program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(library(), f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(library(), f"nvrtcGet{kind}")(program, text)
    return text.raw


def compile_kernel(kernel: Kernel, target: str) -> Compiled:
    source = kernel.source(tensor_cores=int(target.rstrip("a")) >= 80)
    # CuPy adds -ftz to every kernel's options.
    options = [*NVRTC_OPTIONS, "-ftz=true", f"-arch=sm_{target}", "--ptxas-options=-v"]
    program = ctypes.c_void_p()
    library().nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    try:
        encoded = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        status = library().nvrtcCompileProgram(program, len(options), encoded)
        log = _output(program, "ProgramLog").decode()
        if status:
            raise RuntimeError(f"{kernel} does not compile for sm_{target}:\n{log}")
        return Compiled(
            _output(program, "CUBIN"),
            _output(program, "PTX").decode(),
            int(re.findall(r"Used (\d+) registers", log)[0]),
            sum(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill)", log))),
            log,
        )
    finally:
        library().nvrtcDestroyProgram(ctypes.byref(program))
