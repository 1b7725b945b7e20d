"""Benchmarks that are not one scan's rate: start-up, shards, memory, predictions and the other commands."""

import time
from pathlib import Path

import gpumdr
from benchmarks.measure import GPUMDR, cli_scan, command, flags
from benchmarks.studies import simulated
from gpumdr.engine import storage
from gpumdr.resources import MIB


def start_up(folder):
    yield "`gpumdr --help`", f"{min(command(*GPUMDR, '--help').seconds for _ in range(3)):.2f} s", "0.5 s"
    arguments = ["scan", simulated(folder, snps=300), "--out", folder / "first", "--force", "--backend=cpu"]
    cold = command(*GPUMDR, *arguments, NUMBA_CACHE_DIR=str(folder / "empty-cache"))
    yield "First run, with nothing compiled", f"{cold.seconds:.1f} s", "30 s"


def shards(folder):
    study, options = simulated(folder, snps=10_000), {"backend": "cpu", "force": True}
    whole = gpumdr.scan(study, out=folder / "whole", **options).summary["timings"]["scanning"]
    parts = [gpumdr.scan(study, out=folder / "part", shard=(k, 8), **options) for k in range(1, 9)]
    seconds = [storage.read(part).run["seconds"] for part in parts]
    merge = command(*GPUMDR, "merge", folder / "part", "--out", folder / "merged", "--force")
    assert (folder / "merged.tsv").read_bytes() == (folder / "whole.tsv").read_bytes()
    yield "10,000 SNPs in 8 shards: added time", f"{sum(seconds) / whole - 1:+.0%}", "15%"
    yield "The slowest of those shards over the quickest", f"{max(seconds) / min(seconds):.2f}", ""
    yield "Their `gpumdr merge`", f"{merge.seconds:.1f} s", ""
    report = [command(*GPUMDR, "report", folder / "merged") for _ in range(2)][-1]
    size = (folder / "merged.html").stat().st_size / 1e6
    yield "`gpumdr report` of its 1,000 models", f"{report.seconds:.1f} s, {size:.1f} MB", "10 s, 5 MB"


def genome(folder):
    n_snps, n_samples, study = 1_000_000, 5000, folder / "genome"
    written = command(
        *GPUMDR, "simulate", *flags({"snps": n_snps, "samples": n_samples, "missing": 0.01, "out": study})
    )
    yield "`gpumdr simulate`, 1,000,000 SNPs x 5,000 samples, 1% missing", f"{written.seconds:.0f} s", "120 s"
    (folder / "with.txt").write_text("\n".join(f"snp{number}" for number in range(1, 65)))
    options = {
        "with": folder / "with.txt",
        "permutations": 19,
        "backend": "cpu",
        "out": folder / "genome-result",
    }
    peak, limit = cli_scan(study, **options).peak_mib, 3 * n_snps * n_samples / 4 / MIB + 1024
    yield "Peak memory on that study, scanning 64 SNPs against all", f"{peak:,.0f} MiB", f"{limit:,.0f} MiB"
    Path(f"{study}.bed").unlink()


def predictions(folder):
    jobs = [
        ({"snps": 4000, "samples": 2500}, {}),
        ({"snps": 2000, "trait": "continuous", "missing": 0.02}, {"permutations": 199}),
        ({"snps": 50_000, "samples": 3000}, {"permutations": 0, "method": "boost"}),
        ({"snps": 300, "samples": 1500}, {"permutations": 19, "order": 3}),
        ({"snps": 1500, "samples": 1000}, {"permutations": 199, "method": "mdr"}),
        ({"snps": 100, "samples": 1000}, {"permutations": 99, "method": "rmdr"}),
    ]
    ratios = []
    for study, options in jobs:
        source, options = simulated(folder, **study), options | {"backend": "cpu"}
        predicted = gpumdr.scan(source, dry_run=True, **options).seconds
        ratios.append(predicted / cli_scan(source, out=folder / "predicted", **options).seconds)
    yield (
        "`--dry-run` over the real time, on 6 different jobs",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        "0.5 to 2",
    )


def in_memory(folder):
    seconds = []
    for seed in range(7):
        study = gpumdr.simulate(snps=1000, samples=1600, model="velez_01", seed=seed)
        started = time.perf_counter()
        gpumdr.scan(study, method="k2", permutations=0, threads=1, backend="cpu")
        seconds.append(time.perf_counter() - started)
    yield "One `k2` pass from Python, 1,000 SNPs x 1,600 samples", f"{sorted(seconds)[3]:.3f} s", "0.1 s"


def run_all(folder):
    return [line for check in (start_up, shards, genome, predictions, in_memory) for line in check(folder)]
