"""Check and time the cuda backend, in parts of under ten minutes each on an H100, and print one table.

    python -m benchmarks.gpu first    a few minutes: the main kernels against the CPU, and the headline rates
    python -m benchmarks.gpu          every part that has not passed yet
    python -m benchmarks.gpu --list

Run it from the project's folder. Studies and results stay in --folder, so parts can be separate jobs.
"""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress, product
from pathlib import Path

import numpy as np

from benchmarks import gpu_scans
from benchmarks.gpu_scans import Line, Settings, verdict
from cuda_tools import nvrtc
from gpumdr.backends import cuda
from gpumdr.backends.cuda import backend
from gpumdr.backends.cuda.selfcheck import check_screen, check_tabulate, check_transform
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import TransformVariant, Variant
from gpumdr.errors import BackendError
from gpumdr.options.common import MAX_ORDER
from gpumdr.resources import available_cores

ROOT = Path(__file__).parents[1]


def _first_gpu():
    return backend.open_gpu(cuda.probe()[0].index)


def compile_all(_: Settings) -> Iterator[Line]:
    if not nvrtc.compilers():
        raise BackendError("NVRTC was not found. Run `pip install '.[test]'`.")
    kernels = [*nvrtc.SMALL_KERNELS, *{variant.kernel for variant in (*Variant.all(), *TransformVariant.all())}]
    builds = list(product(kernels, nvrtc.ARCHITECTURES))
    for compiler in nvrtc.compilers():
        with ThreadPoolExecutor(available_cores()) as threads:
            spilled = map(nvrtc.spills, threads.map(compiler.compile, *zip(*builds, strict=True)))
            faults = [f"{kernel} on sm_{target}" for kernel, target in compress(builds, spilled)]
        title = f"{len(builds)} builds by NVRTC {compiler.version} without spills"
        yield Line(title, verdict(not faults), note="; ".join(faults))


def variants(_: Settings) -> Iterator[Line]:
    gpu, faults = _first_gpu(), []
    checks = [partial(check_screen, gpu, variant) for variant in Variant.all()]
    checks += [partial(check_transform, gpu, variant) for variant in TransformVariant.all()]
    checks += [partial(check_tabulate, gpu, order) for order in range(1, MAX_ORDER + 1)]
    for check in checks:
        try:
            check()
        except BackendError as error:
            faults.append(str(error))
    yield Line(f"{len(checks)} kernel variants against NumPy", verdict(not faults), note=" ".join(faults[:3]))


def _command(title: str, command: list, log: Path) -> Line:
    with log.open("w") as output:
        status = subprocess.run(command, cwd=ROOT, stdout=output, stderr=subprocess.STDOUT).returncode
    return Line(title, verdict(status == 0), note=log.read_text().strip().rpartition("\n")[2])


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
    yield Line(f"Bit products on sm_{gpu.architecture}", f"{products:.2g}/s")
    for name, rate in reads.items():
        yield Line(f"Reading a buffer of {name}", f"{rate / 1e9:,.0f} GB/s")


PARTS: dict[str, Callable[[Settings], Iterator[Line]]] = {
    "compile": compile_all,
    "variants": variants,
    "tests": tests,
    "memcheck": partial(sanitize, "memcheck"),
    "racecheck": partial(sanitize, "racecheck"),
    "ceilings": ceilings,
    **gpu_scans.PARTS,
}
FIRST_SECONDS = 150
"""The most that one part of `first` may take."""


def _record(name: str, settings: Settings, record: Path) -> None:
    """Each line is saved as it comes, so that a crash loses none before it."""
    lines = []
    try:
        for line in PARTS[name](settings):
            lines.append(line)
            record.write_text(json.dumps(lines))
    except Exception as error:
        traceback.print_exc()
        record.write_text(json.dumps([*lines, Line(name, "FAILED", note=" ".join(str(error).split()))]))


def _read(record: Path) -> list[Line]:
    return [Line(*line) for line in json.loads(record.read_text())] if record.exists() else []


def _passed(lines: list[Line]) -> bool:
    return bool(lines) and all(line.result != "FAILED" for line in lines)


def _run_apart(name: str, settings: Settings, record: Path) -> None:
    """In a process of its own, since a kernel's fault spoils every later call to the GPU in its process."""
    record.unlink(missing_ok=True)
    process = multiprocessing.get_context("fork").Process(target=_record, args=(name, settings, record))
    process.start()
    process.join(FIRST_SECONDS if name in gpu_scans.FIRST else None)
    if (status := process.exitcode) != 0:
        process.kill()
        cause = "It took too long." if status is None else f"It ended with status {status}."
        record.write_text(json.dumps([*_read(record), Line(name, "FAILED", note=cause)]))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="Run these, even if they have run before.")
    parser.add_argument("--list", action="store_true", help="Name the parts.")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"), help="It needs about 15 GB.")
    parser.add_argument("--scale", type=float, default=1.0, help="Of the SNP counts, for a slower GPU.")
    given = parser.parse_args(arguments)
    chosen = [name for part in given.parts for name in (gpu_scans.FIRST if part == "first" else [part])]
    if unknown := [name for name in chosen if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    if given.list:
        print(*PARTS, sep="\n")
        return
    settings = Settings(given.folder.resolve() / f"scale-{given.scale:g}", given.scale)
    settings.folder.mkdir(parents=True, exist_ok=True)
    records = {name: settings.folder / f"part-{name}.json" for name in PARTS}
    for name in chosen or [name for name in PARTS if not _passed(_read(records[name]))]:
        print(f"Running {name}.", file=sys.stderr)
        _run_apart(name, settings, records[name])
    lines = [line for record in records.values() for line in _read(record)]
    for cells in [Line._fields, ["---"] * len(Line._fields), *lines]:
        print("|", " | ".join(cells), "|")
    if not _passed(lines):
        sys.exit(1)


if __name__ == "__main__":
    main()
