"""The timed scans of benchmarks/gpu.py. Each is also run, smaller, on both `cuda` and `cpu`."""

import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import gpumdr
from gpumdr.backends import cuda
from gpumdr.errors import BackendError

N_SHARDS = 4
PERMUTATIONS = 999


class Settings(NamedTuple):
    folder: Path
    scale: float


class Line(NamedTuple):
    check: str
    result: str
    target: str = ""
    note: str = ""


def verdict(passed: bool) -> str:
    return "passed" if passed else "FAILED"


class Row(NamedTuple):
    title: str
    samples: int
    snps: int
    """Enough for ten seconds or more at the target rate."""
    shared_snps: int
    """Of the study that both backends scan."""
    target: float
    """In entries a second."""
    method: str = "mbmdr"
    order: int = 2
    permutations: int = PERMUTATIONS
    covariates: bool = False
    missing: float = 0.0
    top: int = 1000

    def shown(self, rate: float) -> str:
        """One pass is compared in T: 1e12 combinations x samples a second."""
        return f"{rate:.2g}/s" if self.permutations else f"{rate * self.samples / 1e12:,.0f} T"


def _one_pass(method: str, order: int, samples: int, snps: int, shared_snps: int, target_in_t: int) -> Row:
    title = f"{'Pairs' if order == 2 else 'Triples'}, one pass, {method}, {samples:,} samples"
    return Row(title, samples, snps, shared_snps, target_in_t * 1e12 / samples, method, order, 0)


ROWS = {
    "binary": Row("Pairs x permutations, binary", 4000, 150_000, 3000, 2.5e11),
    "covariates": Row("Pairs x permutations, covariates", 5000, 150_000, 3000, 2.1e11, covariates=True),
    "realistic": Row(
        "Pairs x permutations, covariates, 1% missing", 4000, 150_000, 3000, 1.2e11, covariates=True, missing=0.01
    ),
    "biobank": Row("Pairs x permutations, covariates, 400,000 samples", 400_000, 40_000, 400, 3.5e10, covariates=True),
    "pairs": _one_pass("mbmdr", 2, 4000, 1_300_000, 30_000, 300),
    "pairs-biobank": _one_pass("mbmdr", 2, 100_000, 450_000, 6000, 1000),
    "chi2-triples": _one_pass("chi2", 3, 4000, 13_500, 1200, 150),
    "k2-triples": _one_pass("k2", 3, 4000, 13_500, 1200, 150),
    "triples-biobank": _one_pass("chi2", 3, 100_000, 10_000, 400, 2000),
}
GENOME = Row("Genome-wide job", 5000, 500_000, 0, math.comb(500_000, 2) * PERMUTATIONS / 600)


def _study(row: Row, n_snps: int, settings: Settings) -> Path:
    """The standard study, with a planted pair. It is simulated once."""
    n_snps = max(12, round(n_snps * settings.scale))
    prefix = settings.folder / f"study-{row.samples}-{n_snps}-{round(100 * row.missing)}"
    if not Path(f"{prefix}.truth.tsv").exists():
        # The effect shrinks as the samples grow, so that its statistic stays about the same.
        size = {"samples": row.samples, "snps": n_snps, "heritability": min(0.05, 200 / row.samples)}
        gpumdr.simulate(out=prefix, model="pure", missing=row.missing, force=True, **size)
    return prefix


def _scan(row: Row, study: Path, out: Path, backend: str = "cuda", **options) -> tuple[gpumdr.Result, float]:
    if row.covariates:
        samples = pd.read_csv(f"{study}.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"], dtype=str)
        samples[["age", "pc1"]] = np.random.default_rng(1).normal(size=(len(samples), 2))
        options["covar"] = Path(f"{study}.covar.tsv")
        samples.to_csv(options["covar"], sep="\t", index=False)
    if backend == "cuda":
        options["devices"] = [cuda.probe()[0].index]
    options |= {"method": row.method, "order": row.order, "permutations": row.permutations, "top": row.top}
    started = time.perf_counter()
    result = gpumdr.scan(study, out=out, force=True, backend=backend, **options)
    return result, time.perf_counter() - started


def _rate(row: Row, result: gpumdr.Result, seconds: float) -> float:
    """With permutations, of the whole scan from reading to writing. One pass is timed after loading."""
    seconds = seconds if row.permutations else result.summary["timings"]["scanning"]
    return math.comb(result.summary["snps"], row.order) * (row.permutations or 1) / seconds


def _planted(study: Path, result: gpumdr.Result) -> Line:
    planted = set(pd.read_csv(f"{study}.truth.tsv", sep="\t").loc[0, ["snp1", "snp2"]])
    found = planted <= set(result.models.filter(regex=r"^snp\d$").iloc[0])
    return Line("... the planted pair ranks first", verdict(found))


def timed(row: Row, name: str, settings: Settings) -> Iterator[Line]:
    gpu = cuda.probe()[0].name
    # This scan also compiles the kernels, so that the timed one finds them cached.
    small, outs = _study(row, row.shared_snps, settings), [settings.folder / f"{name}-{n}" for n in range(3)]
    on_gpu, _ = _scan(row, small, outs[0])
    on_cpu, cpu_seconds = _scan(row, small, outs[1], "cpu")
    same = Path(f"{outs[0]}.tsv").read_bytes() == Path(f"{outs[1]}.tsv").read_bytes() and (
        on_gpu.summary["permutation_maxima"] == on_cpu.summary["permutation_maxima"]
    )
    yield Line(f"{row.title}: equal to the cpu backend on {on_cpu.summary['snps']:,} SNPs", verdict(same))
    study = _study(row, row.snps, settings)
    result, seconds = _scan(row, study, outs[2])
    rate, timings = _rate(row, result, seconds), result.summary["timings"]
    yield Line(
        row.title,
        row.shown(rate),
        row.shown(row.target),
        f"{gpu}; {result.summary['snps']:,} SNPs in {seconds:.0f} s; "
        f"{row.shown(_rate(row, result, timings['scanning']))} while scanning, with "
        f"{timings['scoring_in_threads']:.0f} thread seconds of scoring; "
        f"{rate / _rate(row, on_cpu, cpu_seconds):.3g} x the cpu backend's rate on the smaller study",
    )
    yield _planted(study, result)


def genome_shard(shard: int, settings: Settings) -> Iterator[Line]:
    gpu = cuda.probe()[0].name
    study = _study(GENOME, GENOME.snps, settings)
    _, seconds = _scan(GENOME, study, settings.folder / "genome", shard=f"{shard}/{N_SHARDS}")
    (settings.folder / f"genome-{shard}.seconds").write_text(str(seconds))
    yield Line(f"{GENOME.title}, shard {shard} of {N_SHARDS}", f"{seconds:.0f} s", note=gpu)


def genome_merge(settings: Settings) -> Iterator[Line]:
    times = list(settings.folder.glob("genome-*.seconds"))
    if len(times) < N_SHARDS:
        raise BackendError(f"Run the parts genome-1 to genome-{N_SHARDS} first.")
    started = time.perf_counter()
    result = gpumdr.merge(settings.folder / "genome", out=settings.folder / "genome-merged", force=True)
    seconds = time.perf_counter() - started + sum(float(file.read_text()) for file in times)
    title = f"{result.summary['snps']:,} SNPs x {GENOME.samples:,} samples, {GENOME.permutations} permutations"
    yield Line(title, f"{seconds / 60:.1f} min", "10 min at 500,000 SNPs", "the shards and their merge together")
    yield _planted(_study(GENOME, GENOME.snps, settings), result)


FIRST = {
    f"first-{name}": partial(timed, ROWS[name]._replace(snps=snps, shared_snps=shared_snps, top=10), f"first-{name}")
    for name, snps, shared_snps in [
        ("binary", 50_000, 600),
        ("covariates", 50_000, 600),
        ("realistic", 30_000, 600),
        ("biobank", 4000, 100),
        ("chi2-triples", 5000, 200),
    ]
}
"""A few seconds each at the target rates, so fixed costs count for more. Few models keep those low."""
PARTS = {
    **FIRST,
    **{name: partial(timed, row, name) for name, row in ROWS.items()},
    **{f"genome-{shard}": partial(genome_shard, shard) for shard in range(1, N_SHARDS + 1)},
    "genome-merge": genome_merge,
}
