"""Time every backend at hand beside PLINK 1.9, check that they agree, and print the tables of docs/performance.md.

python -m benchmarks.run                    everything, in about an hour
python -m benchmarks.run targets checks     some groups
python -m benchmarks.run --quick --publish  smaller studies, in a few minutes, and rewrite the page's tables
"""

import argparse
import json
import math
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import gpumdr
from benchmarks import checks, measure, publish, studies
from benchmarks.cases import CASES
from gpumdr.backends import cuda
from gpumdr.resources import available_cores
from gpumdr.simd import REGISTER_LANES

GROUPS = [*dict.fromkeys(case.group for case in CASES), "checks"]
WIDE_REGISTERS = REGISTER_LANES == 16
_NUMPY_SNPS = 6
"""Of a case's best models, on which the numpy backend must agree. A whole case would take it days."""


def plink_rate(folder, test=("--fast-epistasis", "boost"), snps=5000, **study):
    """PLINK's pairs a second on one thread: the better of two whole commands."""
    arguments = ["--bfile", studies.simulated(folder, snps=snps, **study), *test, "--threads", 1, "--allow-no-sex"]
    timings = [measure.command("plink1.9", *arguments, "--out", folder / "plink") for _ in range(2)]
    return math.comb(snps, 2) / min(timing.seconds for timing in timings)


def peer_rate(folder, case):
    """Of PLINK's own regression, on the same kind of trait."""
    trait = case.study.get("trait", "binary")
    return plink_rate(folder, ["--epistasis"], {"binary": 400, "continuous": 1200}[trait], trait=trait)


def hardware():
    described = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    names = [line.partition(":")[2].strip() for line in described.splitlines() if line.startswith("model name")]
    from llvmlite.binding import get_host_cpu_name

    plink = subprocess.check_output(["plink1.9", "--version"], text=True).strip()
    processor = f"{names[0] if names else platform.machine()} ({get_host_cpu_name()})"
    return f"{processor}, {available_cores()} cores, {'with' if WIDE_REGISTERS else 'without'} AVX-512; {plink}"


def has_gpu():
    try:
        return bool(cuda.probe())
    except gpumdr.BackendError:
        return False


def assert_same(first, second, what):
    if Path(f"{first}.tsv").read_bytes() != Path(f"{second}.tsv").read_bytes():
        sys.exit(f"The results differ: {what}.")


def compare_with_numpy(folder, source, options):
    ids = pd.unique(gpumdr.load(folder / "cpu").models.filter(regex=r"^snp\d").to_numpy().ravel())
    options = options | {"extract": list(ids[:_NUMPY_SNPS]), "permutations": 7, "force": True}
    for backend in ("cpu", "numpy"):
        gpumdr.scan(source, out=folder / f"some-{backend}", backend=backend, **options)
    assert_same(folder / "some-cpu", folder / "some-numpy", "numpy and cpu")


def run_case(folder, case, quick, longest_repeated):
    source, options = studies.prepare(folder, case.study | ({"snps": case.quick_snps} if quick else {}))
    options = {"threads": 1} | options | case.scan
    # Compiling is timed on its own, under "checks".
    few_snps = studies.prepare(folder, case.study | {"snps": 30, "samples": 2000, "mice": False, "format": None})
    warm_up = (
        case.scan | few_snps[1] | {"permutations": 9, "backend": "cpu", "shuffle": case.scan.get("shuffle", "group")}
    )
    gpumdr.scan(few_snps[0], **warm_up | ({"evaluations": 1000} if "search" in case.scan else {}))

    timing = measure.cli_scan(source, out=folder / "cpu", backend="cpu", **options)
    summary = gpumdr.load(folder / "cpu").summary
    timings, target = summary["timings"], case.target and case.target / (1 if WIDE_REGISTERS else 2)
    # A search spends part of its evaluations on sets of other sizes.
    entries = case.scan.get("evaluations", summary["combinations"]) * (summary["permutations"] or 1)
    row = {"group": case.group, "case": case.name, "target": target, "entries": entries, **timing._asdict()}
    row |= {"snps": summary["snps"], "samples": summary["samples"], "reading": timings["reading"]}
    counting = timings["counting_in_threads"] / options["threads"]
    row |= {"counting": counting, "scoring": timings["scanning"] - counting, "finishing": timings["finishing"]}
    row["estimate"] = gpumdr.scan(source, dry_run=True, backend="cpu", **options).seconds
    if not quick and timing.seconds < longest_repeated:
        row["python_seconds"] = measure.python_scan(source, out=folder / "python", backend="cpu", **options)
        assert_same(folder / "cpu", folder / "python", "the command line and Python")
        compare_with_numpy(folder, source, options | {"shuffle": summary["shuffle"] or "random"})
    if options.get("method") == "regression" and not summary["permutations"]:
        row["peer"] = peer_rate(folder, case)
    if has_gpu():
        row["cuda_seconds"] = measure.cli_scan(
            source, out=folder / "cuda", backend="cuda", **options | {"threads": 4}
        ).seconds
        assert_same(folder / "cpu", folder / "cuda", "cuda and cpu")
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", help=", ".join(GROUPS))
    parser.add_argument("--publish", action="store_true", help="rewrite these groups in docs/performance.md")
    parser.add_argument("--quick", action="store_true", help="fewer SNPs, and the command line alone")
    parser.add_argument(
        "--repeat-under", type=float, default=math.inf, metavar="SECONDS", help="leave longer cases out from Python"
    )
    arguments = parser.parse_args()
    groups = arguments.groups or (["targets", "passes"] if arguments.quick else GROUPS)
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if not shutil.which("plink1.9"):
        parser.error("PLINK 1.9 is the yardstick. Install it with: apt-get install plink1.9")
    chosen = [case for case in CASES if case.group in groups and (case.quick_snps or not arguments.quick)]
    with tempfile.TemporaryDirectory(prefix="gpumdr-benchmark-") as scratch:
        folder, rows = Path(scratch), []
        yardstick = plink_rate(folder)
        for case in chosen:
            try:
                rows.append(run_case(folder, case, arguments.quick, arguments.repeat_under))
                print(json.dumps(rows[-1]), file=sys.stderr)
            except studies.Unavailable as reason:
                print(f"{case.name}: skipped, as {reason}", file=sys.stderr)
        # The better of before and after, so that a busy moment cannot flatter the ratios.
        yardstick = max(yardstick, plink_rate(folder))
        results = pd.DataFrame(rows)
        tables = {
            group: publish.table(results, group, yardstick) for group in dict.fromkeys(row["group"] for row in rows)
        }
        if "checks" in groups:
            tables["checks"] = publish.markdown(
                pd.DataFrame(checks.run_all(folder), columns=["Check", "Measured", "Target"])
            )
    if "targets" in groups:
        tables["hardware"] = f"{hardware()}, whose BOOST did {yardstick / 1e6:.2f} million pairs a second."
    print("\n\n".join(f"{group}:\n\n{text}" for group, text in tables.items()))
    if arguments.publish:
        publish.rewrite_page(tables)


if __name__ == "__main__":
    main()
