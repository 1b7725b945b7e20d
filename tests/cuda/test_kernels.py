"""The kernels and their host code against NumPy: under the emulator, and on a GPU where there is one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np
import pytest

import gpumdr
from cuda_tools.emulator import EmulatedGpu
from gpumdr.backends.cuda import CudaBackend, by_anchor, probe
from gpumdr.backends.cuda.devices import open_gpu
from gpumdr.backends.cuda.runner import Runner
from gpumdr.backends.cuda.selfcheck import check_screen, check_tabulate
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Backend, Stack, Tile
from gpumdr.engine import pools, scheduler
from gpumdr.engine.tiles import Shape
from gpumdr.errors import BackendError
from gpumdr.readers.limits import MAX_SAMPLES
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import recount
from gpumdr.tables.screens import Bound, MainEffect, Screen
from tests.backends.test_screens import SCREENS, check, check_stacks, prepare, survivors
from tests.cuda.variants import SOME_VARIANTS
from tests.engine import test_brute_force
from tests.studies import random_doses

each_way = pytest.mark.parametrize("by_resample", [True, False], ids=["by-resample", "by-anchor"])


@pytest.fixture(params=["emulated", "cuda"])
def gpu(request):
    if request.param == "emulated":
        return EmulatedGpu()
    try:
        return open_gpu(probe()[0].index)
    except BackendError as error:
        pytest.skip(str(error))


class OneWay:
    """A backend that runs the product one way, however many resamples a tile has."""

    def __init__(self, gpu, by_resample):
        self.gpu, self.by_resample = gpu, by_resample

    def __call__(self, genotypes, scan_order):
        self.runner = Runner(self.gpu, genotypes, scan_order)
        return self

    screen = Backend.screen_as_stack

    def screen_stack(self, screen, traits, stack, thresholds, capacity):
        missing = self.runner.workspace.missing
        variant = Variant.choose(screen, traits.coding, self.by_resample, missing, stack.order > 2)
        return self.runner.screen(variant, traits, stack, thresholds, capacity)


@pytest.mark.parametrize("variant", SOME_VARIANTS, ids=lambda variant: str(variant.kernel))
def test_variants_agree_with_numpy(gpu, variant):
    check_screen(gpu, variant)


@pytest.mark.parametrize(
    ("architecture", "variant"),
    [
        (70, Variant(True, Bound.PEARSON)),
        (70, Variant(False, Bound.K2, missing=True)),
        (75, Variant(False, Bound.PEARSON)),
        (80, Variant(True, Bound.PEARSON)),
        (80, Variant(False, Bound.DEVIANCE, missing=True, folds=True)),
        (89, Variant(False, Bound.PEARSON, prefixed=True)),
        (120, Variant(True, Bound.PEARSON, missing=True)),
    ],
)
def test_other_architectures_count_the_same(architecture, variant):
    """They differ in their products and in the widths of their tiles."""
    check_screen(EmulatedGpu(architecture), variant)


@pytest.mark.parametrize("name", ["pearson", "t-levels", "accuracy"])
@pytest.mark.parametrize("prefixes", [[(0, 2), (0, 1)], [(0, 1, 2)]], ids=["order4", "order5"])
def test_high_orders_by_resample(gpu, name, prefixes):
    tiles = [Tile(prefix, range(prefix[-1] + 1, 4), range(9), range(3)) for prefix in prefixes]
    check_stacks(OneWay(gpu, True), name, Stack.group(tiles), *prepare(name, 9, 300, 3, 0.03))


@each_way
def test_one_launch_serves_many_prefixes(by_resample):
    gpu, tiles = EmulatedGpu(), [Tile(pair, range(5, 6), range(8), range(1)) for pair in combinations(range(5), 2)]
    check_stacks(OneWay(gpu, by_resample), "pearson", Stack.group(tiles), *prepare("pearson", 8, 100, 1, 0.03))
    assert sum(kernel.name == "screen" for kernel in gpu.launched) == 1


@each_way
@pytest.mark.parametrize("memory", [2**18, 2**22])
def test_a_stack_streams_through_a_small_gpu(gpu, by_resample, memory):
    """Its tiles go a few at a time, and their anchors lie in different blocks and spans."""
    gpu.memory = memory
    firsts = [3, 130, 62, 131, 127]
    tiles = [Tile((first - 1,), range(first, first + 3), range(125, 140), range(2)) for first in firsts]
    check_stacks(OneWay(gpu, by_resample), "t-levels", Stack.group(tiles), *prepare("t-levels", 140, 70, 2, 0.03))


@pytest.mark.parametrize("scenario", ["plain", "few-cases", "outliers"])
def test_scans_with_many_permutations_equal_brute_force(gpu, scenario):
    study = test_brute_force.awkward_study(scenario)
    test_brute_force.check(study, partial(CudaBackend, device=gpu), permutations=70)


@each_way
def test_twenty_folds(gpu, by_resample):
    study = prepare("accuracy", 8, 400, 2, 0.03, n_parts=20, n_held_out=20)
    check(OneWay(gpu, by_resample), "accuracy", Tile((), range(2), range(8), range(2)), *study)


@each_way
@pytest.mark.parametrize("name", ["pearson", "t-levels"])
def test_a_study_streams_through_a_small_gpu(gpu, by_resample, name):
    """Spans, batches of anchors and batches of resamples are all at their smallest, and few stay cached."""
    gpu.memory = 200_000
    study = prepare(name, 330, 520, 140, 0.02)
    if by_resample:
        tile = Tile((), range(61, 200, 66), range(70, 325), range(5, 140))
    else:
        tile = Tile((), range(5, 320, 3), range(70, 325), range(7, 8))
    check(OneWay(gpu, by_resample), name, tile, *study)


def test_a_block_takes_a_strip_of_anchors_in_a_large_launch(gpu, monkeypatch):
    monkeypatch.setattr(by_anchor, "_ENOUGH_BLOCKS", 5)
    tile = Tile((), range(3, 190), range(100, 260), range(1))
    check(OneWay(gpu, False), "deviance", tile, *prepare("deviance", 260, 520, 1))


@pytest.mark.parametrize(("n_anchors", "enough_blocks"), [(128, 2048), (400, 2048), (400, 1)])
def test_wide_tiles_end_past_the_operand_but_not_past_their_strip(gpu, monkeypatch, n_anchors, enough_blocks):
    monkeypatch.setattr(by_anchor, "_ENOUGH_BLOCKS", enough_blocks)
    tile = Tile((), range(n_anchors), range(390, 410), range(1))
    check(OneWay(gpu, False), "pearson", tile, *prepare("pearson", 410, 520, 1))


@each_way
def test_memory_does_not_grow_with_the_study(by_resample):
    gpu = EmulatedGpu(memory=2**20)
    genotypes, scan_order, traits = prepare("pearson", 6000, 1500, 2)
    assert genotypes.planes.nbytes > 2 * gpu.memory
    thresholds = np.full((2, 1), np.inf, np.float32)
    backend = OneWay(gpu, by_resample)(genotypes, scan_order)
    backend.screen(SCREENS["pearson"], traits, Tile((), range(1), range(6000), range(1)), thresholds, 10)
    assert gpu.most_used < gpu.memory


def test_later_tiles_reuse_genotypes_traits_and_margins():
    gpu = EmulatedGpu()
    genotypes, scan_order, traits = prepare("pearson", 30, 100, 2)
    backend = OneWay(gpu, True)(genotypes, scan_order)
    survivors(backend, "pearson", traits, Tile((), range(2), range(30), range(2)))
    gpu.launched.clear()
    survivors(backend, "pearson", traits, Tile((), range(2, 4), range(9, 25), range(2)))
    assert {kernel.name for kernel in gpu.launched} == {"gather", "sum_rows", "screen"}


@each_way
def test_another_batch_of_traits_is_not_mistaken_for_the_cached_one(gpu, by_resample):
    genotypes, scan_order, traits = prepare("pearson", 10, 100, 2)
    backend, tile = OneWay(gpu, by_resample)(genotypes, scan_order), Tile((), range(3), range(10), range(2))
    for seed in range(3):
        rng = np.random.default_rng(seed)
        traits = DigitPlanes.build(traits.coding, [rng.permutation(100) for _ in range(2)], 2)
        check(lambda *_: backend, "pearson", tile, genotypes, scan_order, traits)


def test_threads_share_a_backend(gpu):
    genotypes, scan_order, traits = prepare("pearson", 24, 100, 2)
    backend = OneWay(gpu, True)(genotypes, scan_order)
    tiles = [Tile((), range(start, start + 2), range(24), range(2)) for start in range(0, 18, 2)]
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(lambda tile: survivors(backend, "pearson", traits, tile), tiles))
    assert together == [survivors(backend, "pearson", traits, tile) for tile in tiles]


@each_way
@pytest.mark.parametrize("name", SCREENS)
def test_empty_cells_and_classes(gpu, by_resample, name):
    """Some SNPs have one level, or calls in one class only, or no calls at all."""
    genotypes, _, traits = prepare(name, 8, 90, 1, 0.05)
    doses = genotypes.doses(slice(None))
    doses[0], doses[3], doses[6] = 0, MISSING, doses[7]
    doses[1, traits.coding.category == 0] = doses[4, traits.coding.category == 1] = MISSING
    doses[5, 2:] = MISSING
    study = Genotypes.from_doses(doses), np.arange(8, dtype=np.int32), traits
    check(OneWay(gpu, by_resample), name, Tile((), range(8), range(8), range(1)), *study)


def test_half_a_million_samples(gpu):
    study = prepare("pearson", 5, 500_000, 1)
    check(OneWay(gpu, True), "pearson", Tile((), range(1, 2), range(5), range(1)), *study)


def test_sums_of_digits_may_wrap_around(gpu):
    rng, n_samples = np.random.default_rng(0), 1200
    values = rng.normal(size=n_samples)
    traits = DigitPlanes.observed(Coding(np.zeros(n_samples, int), 1, values - values.mean()))
    # A larger centre changes no value, but takes sums of digits past 2^32.
    object.__setattr__(traits.fixed, "digits", traits.fixed.digits + 2**26)
    object.__setattr__(traits.fixed, "centre", traits.fixed.centre + 2**26)
    digits = (traits.fixed.digits >> np.arange(traits.fixed.n_planes)[:, None]) & 1
    planes = np.concatenate([traits.planes[0, :1], Genotypes.from_doses(digits).planes[:, 0]])
    traits = DigitPlanes(traits.coding, planes[None], traits.sources, traits.fixed)
    study = Genotypes.from_doses(random_doses(rng, 4, n_samples, 0.01)), np.arange(4, dtype=np.int32), traits
    for by_resample in (True, False):
        check(OneWay(gpu, by_resample), "t-levels", Tile((), range(1), range(4), range(1)), *study)


def test_counts_stay_exact_in_float32_at_the_limit_on_samples():
    assert float(np.float32(MAX_SAMPLES + 0.5)) == MAX_SAMPLES + 0.5


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_tables_of_listed_combinations(gpu, order):
    check_tabulate(gpu, order)


@pytest.mark.parametrize(
    ("name", "n_entries", "on_gpu"),
    [("pearson", 3000, True), ("pearson", 10, False), ("weighted-accuracy", 3000, False)],
)
def test_only_large_batches_without_values_are_tabulated_on_the_gpu(name, n_entries, on_gpu):
    gpu, rng = EmulatedGpu(memory=2**26), np.random.default_rng(0)
    genotypes, scan_order, traits = prepare(name, 30, 1500, 3, 0.02)
    entries = rng.integers(0, 30, (n_entries, 3), np.int32), rng.integers(0, 3, n_entries, np.int32)
    backend = CudaBackend(genotypes, scan_order, gpu)
    found = backend.tabulate(traits, *entries)
    np.testing.assert_array_equal(found.counts, recount(genotypes, traits, *entries).counts)
    assert (Kernel.of("tabulate", order=3) in gpu.launched) == on_gpu


class FailingGpu(EmulatedGpu):
    def __init__(self, n_tiles):
        super().__init__()
        self.n_tiles = n_tiles

    def mark(self):
        self.n_tiles -= 1
        if self.n_tiles < 0:
            raise BackendError("The GPU ran out of memory.")


def test_a_scan_resumes_after_its_gpu_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(CudaBackend, "_check_once", lambda *_: None)
    monkeypatch.setattr(scheduler, "choose_shape", lambda *_: Shape(2, 512, 40))

    def scan(name, gpu):
        monkeypatch.setattr(pools, "open_backends", lambda _name, _devices, *data: [CudaBackend(*data, gpu)])
        gpumdr.scan(test_brute_force.awkward_study("plain"), out=tmp_path / name, permutations=40, threads=1)
        return (tmp_path / f"{name}.tsv").read_bytes()

    whole, resumed = FailingGpu(100), FailingGpu(100)
    expected = scan("whole", whole)
    with pytest.raises(BackendError, match="out of memory"):
        scan("broken", FailingGpu(10))
    assert scan("broken", resumed) == expected
    assert resumed.n_tiles > whole.n_tiles


class FaultyGpu(EmulatedGpu):
    def __init__(self, right, wrong, kernel="screen"):
        super().__init__()
        self.kernel = kernel
        self.name, self.right, self.wrong = f"a GPU where {right} is {wrong}", right, wrong

    def source(self, kernel):
        source = super().source(kernel)
        return source.replace(self.right, self.wrong) if kernel.name == self.kernel else source


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("__syncthreads();", ""),
        (
            "mma_and_popc(counts, left, right)",
            "mma_and_popc(counts, {left.x, left.z, left.y, left.w}, right)",
        ),
        ("fmaf(deviations, scale * (1 + 3e-5f)", "fmaf(deviations, scale * (1 - 3e-5f)"),
    ],
    ids=["no-barrier", "fragment-order", "rounds-down"],
)
def test_a_faulty_kernel_is_caught_before_its_first_use(right, wrong):
    genotypes, scan_order, traits = prepare("pearson", 10, 100, 1)
    backend = CudaBackend(genotypes, scan_order, FaultyGpu(right, wrong))
    with pytest.raises(BackendError, match="disagrees with the NumPy backend"):
        survivors(backend, "pearson", traits, Tile((), range(10), range(10), range(1)))


def test_the_emulator_notices_a_copy_that_is_not_waited_for():
    gpu = FaultyGpu("wait_for_copies<kStages - 2>", "wait_for_copies<kStages - 1>")
    with pytest.raises(AssertionError, match="copy in flight"):
        check_screen(gpu, Variant(False, Bound.PEARSON))


def test_infinite_thresholds_keep_only_infinite_bounds(gpu):
    """The first pair fits the trait perfectly."""
    doses = random_doses(np.random.default_rng(0), 6, 200, 0.02)
    values = (doses[0] == doses[1]) - 0.5
    traits = DigitPlanes.observed(Coding(np.zeros(200, int), 1, values))
    study = Genotypes.from_doses(doses), np.arange(6, dtype=np.int32)
    arguments = Screen(Bound.T_RATIO, MainEffect.LEVELS), traits, Tile((), range(6), range(6), range(1))
    for backend in (NumpyBackend(*study), OneWay(gpu, True)(*study), OneWay(gpu, False)(*study)):
        found = backend.screen(*arguments, np.full((1, 1), np.inf, np.float32), 100)
        assert [field.tolist() for field in found] == [[0], [1], [0], [np.inf]]
