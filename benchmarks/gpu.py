"""Check and time the cuda backend, in parts of under ten minutes each on an H100, and print one table.

    python -m benchmarks.gpu               every part that has not run yet, then the table
    python -m benchmarks.gpu code compile  the parts that need no GPU
    python -m benchmarks.gpu --list

Run it from the project's folder. Studies and results stay in --folder, so parts can be separate jobs.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import gpu_code, gpu_scans
from benchmarks.gpu_scans import ROWS, Line, Settings
from cuda_tools import nvrtc
from gpumdr.backends import cuda
from gpumdr.backends.cuda import backend
from gpumdr.backends.cuda.selfcheck import check_screen, check_tabulate
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import Variant
from gpumdr.errors import BackendError
from gpumdr.options.common import MAX_ORDER
from gpumdr.resources import available_cores

ROOT = Path(__file__).parents[1]


def _verdict(passed: bool) -> str:
    return "passed" if passed else "FAILED"


def _first_gpu():
    return backend.open_gpu(cuda.probe()[0].index)


def code(_: Settings) -> Iterator[Line]:
    if not gpu_code.disassembler():
        raise BackendError("nvdisasm was not found. Run `pip install nvidia-cuda-nvdisasm`.")
    for row in [*ROWS.values(), gpu_scans.GENOME]:
        counted = gpu_code.estimate(row.variant, row.samples, row.permutations or 1)
        unit, rate = min(counted.rates.items(), key=lambda item: item[1])
        yield Line(
            f"{row.title}: H100 ceiling from the machine code",
            row.shown(rate),
            row.shown(row.target),
            f"{counted.matrix_instructions:.1f} BMMA, {counted.instructions:.0f} other instructions and "
            f"{counted.copied_bytes:.0f} bytes of operands for each entry; set by {unit}",
        )


def compile_all(_: Settings) -> Iterator[Line]:
    kernels = [*nvrtc.SMALL_KERNELS, *(variant.kernel for variant in Variant.all())]
    builds = list(product(kernels, nvrtc.TARGETS))
    with ThreadPoolExecutor(available_cores()) as threads:
        spilled = threads.map(lambda build: nvrtc.compile_kernel(*build).local_bytes, builds)
        faults = [f"{kernel} on sm_{target}" for (kernel, target), n in zip(builds, spilled, strict=True) if n]
    yield Line(f"{len(builds)} builds without spills", _verdict(not faults), note="; ".join(faults))


def variants(_: Settings) -> Iterator[Line]:
    gpu, faults = _first_gpu(), []
    checks = [partial(check_screen, gpu, variant) for variant in Variant.all()]
    checks += [partial(check_tabulate, gpu, order) for order in range(1, MAX_ORDER + 1)]
    for check in checks:
        try:
            check()
        except BackendError as error:
            faults.append(str(error))
    yield Line(f"{len(checks)} kernel variants against NumPy", _verdict(not faults), note=" ".join(faults[:3]))


def _command(title: str, command: list, log: Path) -> Line:
    with log.open("w") as output:
        status = subprocess.run(command, cwd=ROOT, stdout=output, stderr=subprocess.STDOUT).returncode
    return Line(title, _verdict(status == 0), note=log.read_text().strip().rpartition("\n")[2])


def tests(settings: Settings) -> Iterator[Line]:
    cuda.probe()  # without a GPU its tests would be skipped, and the suite would pass
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n",
        str(min(4, available_cores())),
        "-k",
        "not emulated",
    ]
    yield _command("The test suite", command, settings.folder / "tests.log")


def sanitize(tool: str, settings: Settings) -> Iterator[Line]:
    cuda.probe()
    if not (sanitizer := shutil.which("compute-sanitizer")):
        raise BackendError("compute-sanitizer was not found. Put the CUDA toolkit's bin folder on PATH.")
    # Without CuPy's pool, each buffer is an allocation of its own, whose ends the sanitizer knows.
    script = "import cupy; cupy.cuda.set_allocator(None); from benchmarks.gpu import main; main()"
    inner = [sys.executable, "-c", script, "variants", "--folder", settings.folder / tool]
    command = [sanitizer, "--tool", tool, "--error-exitcode", "1", *inner]
    yield _command(f"compute-sanitizer {tool}, every variant", command, settings.folder / f"{tool}.log")


def ceilings(settings: Settings) -> Iterator[Line]:
    gpu, n_threads = _first_gpu(), 256
    n_blocks, n_repeats = (max(1, round(count * settings.scale)) for count in (8191, 2000))

    def repeats_per_second(memory: bool, n_bytes: int) -> float:
        """Over all threads, in the best of three launches."""
        n_vectors = max(n_threads, 2 ** int(np.log2(n_bytes * min(1, settings.scale) / 16)))
        buffers = {
            "words": gpu.empty(4 * n_vectors, np.uint32),
            "sums": gpu.empty(n_blocks * n_threads, np.uint32),
        }
        kernel, times = Kernel.of("ceilings", memory=memory), []
        for _ in range(3):
            started = time.perf_counter()
            gpu.launch(kernel, (n_blocks,), n_threads, n_repeats=n_repeats, n_vectors=n_vectors, **buffers)
            gpu.download(buffers["sums"], 1, gpu.mark())
            times.append(time.perf_counter() - started)
        return n_blocks * n_threads * n_repeats / min(times)

    with gpu.working():
        # In a repeat, a warp does 8 products of 16 x 8 x 256 bits, or a thread reads 16 bytes.
        products = repeats_per_second(False, 2**12) / 32 * 8 * 16 * 8 * 256
        reads = {name: 16 * repeats_per_second(True, size) for name, size in [("16 MiB", 2**24), ("1 GiB", 2**30)]}
    assumed = gpu_code.BIT_PRODUCTS * gpu_code.CLOCKS_PER_SECOND
    instruction = "mma.sync" if gpu.tensor_cores else "popc"
    yield Line(f"Bit products, {instruction}", f"{products:.2g}/s", note=f"the ceilings assume {assumed:.2g}/s")
    for name, rate in reads.items():
        yield Line(f"Reading a buffer of {name}", f"{rate / 1e9:,.0f} GB/s")


PARTS: dict[str, Callable[[Settings], Iterator[Line]]] = {
    "code": code,
    "compile": compile_all,
    "variants": variants,
    "tests": tests,
    "memcheck": partial(sanitize, "memcheck"),
    "racecheck": partial(sanitize, "racecheck"),
    "ceilings": ceilings,
    **gpu_scans.PARTS,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="Run these, even if they have run before.")
    parser.add_argument("--list", action="store_true", help="Name the parts.")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"), help="It needs about 15 GB.")
    parser.add_argument("--scale", type=float, default=1.0, help="Of the SNP counts, for a slower GPU.")
    given = parser.parse_args(arguments)
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    if given.list:
        print(*PARTS, sep="\n")
        return
    settings = Settings(given.folder.resolve() / f"scale-{given.scale:g}", given.scale)
    settings.folder.mkdir(parents=True, exist_ok=True)
    records, lines = {name: settings.folder / f"part-{name}.json" for name in PARTS}, {}
    for name in given.parts or [name for name in PARTS if not records[name].exists()]:
        print(f"Running {name}.", file=sys.stderr)
        try:
            found = list(PARTS[name](settings))
        except BackendError as error:
            lines[name] = [Line(name, "NOT RUN", note=str(error))]
        else:
            records[name].write_text(json.dumps(found))
    for name, record in records.items():
        if record.exists() and name not in lines:
            lines[name] = [Line(*line) for line in json.loads(record.read_text())]
    table = pd.DataFrame([line for name in PARTS for line in lines.get(name, [])], columns=Line._fields)
    for cells in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(cells), "|")
    if table["result"].str.contains("FAILED|NOT RUN").any():
        sys.exit(1)


if __name__ == "__main__":
    main()
