"""What the machine code allows on an H100: instructions per entry, and the rate of each unit that they use.

It needs no GPU: NVRTC compiles the kernels, and nvdisasm (`pip install nvidia-cuda-nvdisasm`) lists them.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cuda_tools.nvrtc import compile_kernel
from gpumdr.backends.cuda.samples import STEP
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.stored_pairs import pair_bytes
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.digit_planes import FixedPoint

# An H100 SXM has 132 multiprocessors. Rates are for each of them and each clock.
CLOCKS_PER_SECOND = 132 * 1.83e9
BIT_PRODUCTS = 21_500
INSTRUCTIONS = 128
INTEGER_INSTRUCTIONS = 64
SPECIAL_FUNCTIONS = 16
SHARED_BYTES = 128
MEMORY_BYTES_PER_SECOND = 3.35e12
"""Of the whole GPU."""

_INSTRUCTION = re.compile(r"/\*[0-9a-f]+\*/\s+(?:@!?U?P\w+\s+)?([\w.]+)(.*);")
_INTEGER = ("IADD3", "I2FP", "LOP3", "LEA", "SEL", "FSEL", "SHF", "ISETP", "FSETP", "FMNMX", "VIMNMX", "MOV")


class Line(NamedTuple):
    opcode: str
    target: int | None
    """The line that a branch goes to."""


class Estimate(NamedTuple):
    instructions: float
    """Of one thread, for each entry, without the matrix instructions."""
    matrix_instructions: float
    copied_bytes: float
    """For each entry, from L1 or L2 to shared memory. No rate is assumed for these."""
    rates: dict[str, float]
    """The entries a second that each unit allows."""


def disassembler() -> str | None:
    installed = (path for folder in sys.path for path in Path(folder).glob("nvidia/*/bin/nvdisasm"))
    return shutil.which("nvdisasm") or next(map(str, installed), None)


def disassemble(kernel: Kernel, target: str = "90") -> list[Line]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compile_kernel(kernel, target).cubin)
        file.flush()
        text = subprocess.run([disassembler(), "-c", file.name], capture_output=True, text=True, check=True)
    labels, found = {}, []
    for line in text.stdout.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(found)
        elif instruction := _INSTRUCTION.search(line):
            found.append(instruction.groups())
    return [
        Line(opcode, labels[re.search(r"\.L\w+", rest)[0]] if opcode.startswith("BRA") else None)
        for opcode, rest in found
    ]


def _holds(lines: list[Line], opcode: str) -> int:
    return sum(line.opcode.startswith(opcode) for line in lines)


def _executions(lines: list[Line], n_steps: float, n_prefix_cells: int, n_digits: int) -> tuple[np.ndarray, int]:
    """How often each line runs for a tile without survivors, and the matrix instructions in one step."""
    loops = [slice(line.target, end + 1) for end, line in enumerate(lines) if (line.target or end) < end]
    loops = sorted((loop for loop in loops if _holds(lines[loop], "BMMA")), key=lambda s: s.start - s.stop)
    per_step = _holds(lines[loops[-1]], "BMMA")
    times, step_loops = np.zeros(len(lines)), []
    times[loops[0]] = 1
    for loop in loops[1:]:
        if not any(loop.start <= other.start and other.stop < loop.stop for other in loops):
            step_loops.append(loop)
        else:
            times[loop] *= n_prefix_cells if _holds(lines[loop], "MUFU") else n_digits
    for loop in step_loops:
        times[loop] = n_steps / len(step_loops)
    # The survivors' path starts by reading their count, and the branch just before that skips it.
    first_read = next(index for index, line in enumerate(lines) if "STRONG" in line.opcode)
    skip = next(index for index in range(first_read, 0, -1) if lines[index].target)
    times[skip + 1 : lines[skip].target] = 0
    return times, per_step


def _steps(variant: Variant, n_samples: int, n_digits: int) -> tuple[float, float]:
    """The mean steps of a tile, and of its left operand, in the standard study."""
    # The scan puts rarer SNPs first, so an anchor or a prefix has the least frequency of its combination.
    frequency = np.random.default_rng(0).uniform(0.05, 0.5, (100_000, 2 + variant.prefixed)).min(axis=1)
    shares = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])
    if variant.by_resample:
        shares = np.vstack([shares[1:], np.full((int(variant.missing), len(frequency)), 0.01)])
    else:
        shares = shares[1:] if variant.subtracts else shares
        shares = np.repeat(shares if variant.prefixed else np.ones((1, 1)), 2, axis=0) / 2
    n_steps = np.ceil(shares * n_samples / STEP).sum(axis=0).mean()
    return n_steps * n_digits, n_steps


def estimate(variant: Variant, n_samples: int, n_resamples: int) -> Estimate:
    """For the variants without folds, and triples without missing calls.

    Gathering the partners is included where each anchor repeats it.
    """
    n_digits = 1
    if variant.continuous:
        n_digits = FixedPoint.of(np.random.default_rng(0).normal(size=n_samples)).n_planes
    n_steps, left_steps = _steps(variant, n_samples, n_digits)
    lines = disassemble(variant.kernel)
    times, per_step = _executions(lines, n_steps, 3, n_digits)
    right_planes, warps_across = (1, 1) if variant.by_resample else (variant.n_planes, 2)
    n_groups = per_step // (variant.n_planes * right_planes)
    used = n_resamples / (-(-n_resamples // 64) * 64) if variant.by_resample else 1
    counts: Counter[str] = Counter()
    for line, executions in zip(lines, times / (4 * n_groups * used), strict=True):
        counts[line.opcode.partition(".")[0]] += executions
    if variant.by_resample:
        for line in disassemble(Kernel("gather")):
            counts[line.opcode.partition(".")[0]] += left_steps * variant.n_planes / 4 / n_resamples

    # Each warp reads its own rows from shared memory, and the block writes all of them there once.
    left_rows, right_rows = 16 * variant.n_planes, 8 * n_groups * right_planes
    row_bytes = n_steps * STEP / 8 / (128 * n_groups * used)
    copied = row_bytes * (left_rows / warps_across + right_rows / 4)
    # Stored pairs outgrow L2, so each comes from the GPU's memory. It passes through L1, which is shared memory too.
    stored = pair_bytes(variant) * variant.subtracts
    clocks = {
        "instruction issue": counts.total() / INSTRUCTIONS,
        "integer unit": sum(counts[opcode] for opcode in _INTEGER) / INTEGER_INSTRUCTIONS,
        "special functions": counts["MUFU"] / SPECIAL_FUNCTIONS,
        "tensor cores": counts["BMMA"] / 32 * 16 * 8 * STEP / BIT_PRODUCTS,
        "shared memory": (row_bytes * (left_rows + right_rows) + copied + 2 * stored) / SHARED_BYTES,
        "stored pairs": stored / MEMORY_BYTES_PER_SECOND * CLOCKS_PER_SECOND,
    }
    rates = {unit: CLOCKS_PER_SECOND / spent for unit, spent in clocks.items() if spent}
    return Estimate(counts.total() - counts["BMMA"], counts["BMMA"], copied, rates)
