"""However a scan is split, stopped or spread over machines, it writes the same bytes."""

import errno
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gpumdr
from gpumdr.engine import scheduler, storage
from gpumdr.engine.tiles import Shape
from tests.cli.commands import run, wait_until

JOBS = {
    "pairs": {"top": 40, "permutations": 99},
    "folds-and-orders": {"method": "mdr", "order": "1-3", "top": 15, "permutations": 5, "chr": "1-6"},
    "weights-omnibus": {
        "method": "gmdr",
        "folds": 0,
        "order": "1-2",
        "permutations": 39,
        "correction": "omnibus",
    },
    "search": {"search": "ants", "order": 3, "evaluations": 2000, "top": 5, "permutations": 7},
}
each_job = pytest.mark.parametrize("options", JOBS.values(), ids=JOBS)

# The command with small tiles and a checkpoint after each, so that a kill can land anywhere.
SLOW_GPUMDR = """
import time
from gpumdr.cli import main
from gpumdr.engine import scheduler, storage
scheduler.CHECKPOINT_SECONDS = 0
scheduler.choose_shape = lambda *_: scheduler.Shape(8, 512, 10)
storage.write = lambda *arguments, write=storage.write: (write(*arguments), time.sleep(0.004))
main()
"""


def tables(prefix):
    return [Path(f"{prefix}{suffix}").read_bytes() for suffix in (".tsv", ".cells.tsv")]


def assert_same_as_one_run(prefix, study, options):
    whole = gpumdr.scan(study, out="whole", **options).summary
    assert tables(prefix) == tables("whole")
    for key in ("permutation_maxima", "threshold", "combinations"):
        assert gpumdr.load(prefix).summary[key] == whole[key]


def interrupt_after(n_units):
    units = iter(range(n_units))

    def progress(*_):
        if next(units, None) is None:
            raise KeyboardInterrupt

    return progress


@each_job
def test_merged_shards(study, options):
    for number in (3, 1, 2):
        gpumdr.scan(study, out="part", shard=f"{number}/3", threads=number, **options)
    gpumdr.merge("part", out="merged")
    assert_same_as_one_run("merged", study, options)


def test_more_shards_than_rows_merge_from_another_folder(study, monkeypatch):
    Path("few.txt").write_text("snp1\nsnp2\nsnp120\n")
    options = {"extract": "few.txt", "permutations": 19}
    for number in range(1, 6):
        gpumdr.scan(study, out=f"part{number}", shard=(number, 5), **options)
    Path("elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("elsewhere")
        run("merge", *(f"../part{number}" for number in (5, 2, 3, 1, 4)), "--out", "../merged")
    assert_same_as_one_run("merged", study, options)


def test_merge_lists_what_is_wrong(study):
    for name, number, seed in [("a", 1, 1), ("b", 1, 1), ("a", 2, 1), ("other", 3, 2)]:
        gpumdr.scan(study, out=name, shard=(number, 5), permutations=9, seed=seed)
    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, out="a", shard="5/5", permutations=9, progress=interrupt_after(0))
    with pytest.raises(gpumdr.InputError) as refusal:
        gpumdr.merge(["a", "b", "other", "typo"], out="merged")
    for words in (
        "at: typo",
        "other.shard-3-of-5.npz (differs in `seed`)",
        "once: 1/5",
        "run: 3/5, 4/5",
        "again: 5/5",
    ):
        assert words in str(refusal.value)
    assert not Path("merged.tsv").exists()


def test_shards_follow_a_study_that_has_moved_and_keep_inline_ids():
    Path("old").mkdir()
    gpumdr.simulate(out="old/study", snps=80, samples=200)
    options = {"permutations": 9, "extract": ",".join(f"snp{number}" for number in range(1, 70)), "with_": ["snp3"]}
    gpumdr.scan("old/study", out="part", shard="1/1", **options)
    Path("old").rename("new")
    with pytest.raises(gpumdr.InputError, match="run shard 1 again"):
        gpumdr.merge("part")
    gpumdr.scan("new/study", out="part", shard="1/1", **options)
    assert gpumdr.merge("part", out="merged").summary["combinations"] == 68
    assert_same_as_one_run("merged", "new/study", options)


def test_a_resumed_run_keeps_to_less_memory(study, monkeypatch):
    monkeypatch.setattr(scheduler, "choose_shape", lambda *_: Shape(40, 512, 20))
    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, out="result", progress=interrupt_after(6), **JOBS["pairs"])
    monkeypatch.setattr("gpumdr.engine.memory._LARGEST_BATCH", 10)
    sizes = []
    for n_units in (0, 1):
        sizes.append(storage.read(Path("result.checkpoint.npz")).states[2].facts["batch_size"])
        with pytest.raises(KeyboardInterrupt):
            gpumdr.scan(study, out="result", progress=interrupt_after(n_units), **JOBS["pairs"])
    assert sizes == [99, 10]
    gpumdr.scan(study, out="result", **JOBS["pairs"])
    assert_same_as_one_run("result", study, JOBS["pairs"])


def test_merge_refuses_a_study_that_has_changed():
    gpumdr.simulate(out="study", snps=20, samples=200)
    gpumdr.scan("study", out="part", shard="1/1", permutations=9)
    gpumdr.simulate(out="study", snps=20, samples=200, seed=2, force=True)
    with pytest.raises(gpumdr.InputError, match="differ from what the shards scanned"):
        gpumdr.merge("part")


@each_job
def test_interrupted_again_and_again_on_changing_hardware(study, options, monkeypatch):
    monkeypatch.setattr("gpumdr.engine.memory._LARGEST_BATCH", 30)
    rng, n_interruptions = random.Random(1), 0
    while not Path("result.json").exists():
        shape = Shape(rng.randint(10, 40), 512, rng.randint(10, 30))
        monkeypatch.setattr(scheduler, "choose_shape", lambda *_, shape=shape: shape)
        try:
            progress = interrupt_after(rng.randint(1, 9))
            gpumdr.scan(study, out="result", progress=progress, threads=rng.randint(1, 3), **options)
        except KeyboardInterrupt:
            n_interruptions += 1
    assert n_interruptions
    assert_same_as_one_run("result", study, options)


def test_killed_at_random_moments(study):
    options, checkpoint, rng = JOBS["pairs"], Path("result.checkpoint.npz"), random.Random(0)
    arguments = [
        "scan",
        str(study),
        "--out=result",
        *(f"--{name}={value}" for name, value in options.items()),
    ]

    def work_done():
        return storage.read(checkpoint).states[2].facts["work_done"] if checkpoint.exists() else 0

    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        before = work_done()
        with subprocess.Popen([sys.executable, "-c", SLOW_GPUMDR, *arguments], stderr=subprocess.PIPE) as process:
            wait_until(lambda before=before: work_done() > before)
            time.sleep(rng.uniform(0, 0.08))
            process.send_signal(number)
            assert b"Traceback" not in process.communicate()[1]
        assert process.returncode != 0
        assert not Path("result.tsv").exists()
    assert "Resuming" in run(*arguments).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["result.cells.tsv", "result.json", "result.tsv"]
    assert_same_as_one_run("result", study, options)


@pytest.mark.parametrize("failing", ["numpy.savez", "gpumdr.results.files.write_tsv"])
def test_a_full_disk_keeps_the_checkpoint(study, monkeypatch, failing):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, out="result", progress=interrupt_after(0), **JOBS["pairs"])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(failing, full)
        gpumdr.scan(study, out="result", **JOBS["pairs"])
    assert [path.name for path in Path().iterdir()] == ["result.checkpoint.npz"]
    gpumdr.scan(study, out="result", **JOBS["pairs"])
    assert_same_as_one_run("result", study, JOBS["pairs"])


@pytest.mark.parametrize(
    ("change", "named"), [({"seed": 2}, "`seed`"), ({"maf": 0.2}, "the data"), ({"top": 7}, "`top`")]
)
def test_another_scan_s_checkpoint_is_neither_used_nor_lost(study, change, named):
    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, out="result", progress=interrupt_after(1), **JOBS["pairs"])
    before = Path("result.checkpoint.npz").read_bytes()
    with pytest.raises(gpumdr.InputError, match=f"differs in {named}"):
        gpumdr.scan(study, out="result", **JOBS["pairs"] | change)
    assert Path("result.checkpoint.npz").read_bytes() == before
    gpumdr.scan(study, out="result", force=True, **JOBS["pairs"] | change)
    assert_same_as_one_run("result", study, JOBS["pairs"] | change)


def test_a_damaged_checkpoint_is_named(study):
    Path("result.checkpoint.npz").write_bytes(b"PK\x03\x04 and then nothing")
    with pytest.raises(gpumdr.InputError, match=r"damaged.*force=True"):
        gpumdr.scan(study, out="result")


def test_little_memory_changes_nothing():
    gpumdr.simulate(out="study", snps=12, samples=20_000, trait="continuous", missing=0.01)
    options = {"permutations": 99, "top": 5}
    gpumdr.scan("study", out="result", memory=50, **options)
    assert_same_as_one_run("result", "study", options)


def test_a_pair_in_the_last_two_of_70_000_snps():
    study = gpumdr.simulate(
        snps=70_000,
        samples=256,
        model="xor",
        heritability=0.5,
        prevalence=0.5,
        model_maf=0.5,
        positions=[-2, -1],
    )
    result = gpumdr.scan(study, method="chi2", permutations=0, top=1)
    assert result.summary["combinations"] == 70_000 * 69_999 // 2 > 2**31
    assert result.models.loc[0, ["snp1", "snp2"]].tolist() == ["snp69999", "snp70000"]


def test_half_a_million_samples():
    gpumdr.simulate(out="study", snps=12, samples=500_000, model="xor", heritability=0.001, positions=[3, 9])
    models = gpumdr.scan("study", permutations=19, top=2).models
    assert models.loc[0, ["snp1", "snp2", "p_adjusted", "n"]].tolist() == ["snp3", "snp9", 0.05, 500_000]


def test_a_dask_cluster_that_loses_a_worker(study, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(scheduler, "choose_shape", lambda *_: Shape(16, 512, 20))
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "cluster.json",
    ]

    def start(*arguments):
        return subprocess.Popen([sys.executable, "-m", "dask", *arguments, *local], stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
    units = iter(range(1000))

    def kill_one_midway(*_):
        if next(units) == 15:
            processes[1].kill()

    try:
        with distributed.Client(scheduler_file="cluster.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        gpumdr.scan(study, out="result", scheduler=address, progress=kill_one_midway, **JOBS["pairs"])
        assert processes[1].wait(10) == -signal.SIGKILL
        assert np.isfinite(gpumdr.scan(study, scheduler=address, dry_run=True).seconds)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert_same_as_one_run("result", study, JOBS["pairs"])
