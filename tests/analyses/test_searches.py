import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpumdr
from gpumdr import InputError
from gpumdr.analyses.search import MAX_EVALUATIONS, prepare_search
from gpumdr.options.scan import ScanOptions
from tests.studies import make_study, random_doses

each_search = pytest.mark.parametrize("search", ["cuckoo", "ants", "relief"])


def noise(combinations):
    """A fixed, negative and patternless score."""
    return np.sin(combinations @ np.sqrt(np.arange(2, 2 + combinations.shape[1])) * 1e4) - 5


def null_study(n_snps, **fields):
    rng = np.random.default_rng(0)
    return make_study(random_doses(rng, n_snps, 120, 0.02), rng.integers(2, size=120), **fields)


def run(study, order, score=noise, seed=1, **options):
    search = prepare_search(study, order, ScanOptions.parse(**options))
    return search(score, study.trait.outcome, np.random.default_rng(seed))


@each_search
@pytest.mark.parametrize(("order", "budget"), [(1, 30), (2, 1), (2, 1769), (3, 7), (3, 5000), (5, 5000)])
def test_each_combination_is_scored_once_within_the_budget(search, order, budget):
    asked = []

    def score(combinations):
        assert combinations.dtype == np.int32
        asked.extend(map(tuple, combinations))
        return noise(combinations)

    combinations, statistics, n_tried = run(null_study(60), order, score, search=search, evaluations=budget)
    assert budget / 2 < n_tried <= budget
    assert len(set(asked)) == len(asked) == n_tried
    assert asked == list(map(tuple, combinations))
    assert (np.diff(combinations) > 0).all()
    np.testing.assert_allclose(statistics, noise(combinations))


@each_search
def test_a_budget_that_covers_everything_tries_everything(search):
    combinations, _, _ = run(null_study(9, required=np.arange(9) % 4 == 3), 4, search=search)
    expected = [snps for snps in itertools.combinations(range(9), 4) if {3, 7} & set(snps)]
    assert sorted(map(tuple, combinations)) == expected


@each_search
def test_every_combination_holds_a_required_snp(search):
    study = null_study(200, required=np.isin(np.arange(200), [17, 150]))
    combinations, _, n_tried = run(study, 3, search=search, evaluations=2000)
    assert np.isin(combinations, [17, 150]).any(axis=1).all()
    assert n_tried > 1500


@each_search
def test_threads_and_the_scale_of_the_statistic_change_nothing(search):
    study = null_study(100)
    prepared = prepare_search(study, 3, ScanOptions(search=search, evaluations=3000))
    scores = [noise, lambda combinations: 2.0**40 * noise(combinations)] * 2
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda f: prepared(f, study.trait.outcome, np.random.default_rng(1)), scores))
    for combinations, _, _ in runs[1:]:
        np.testing.assert_array_equal(combinations, runs[0][0])


@pytest.mark.parametrize("search", ["cuckoo", "ants"])
@pytest.mark.parametrize("least_overlap", [1, 2])
def test_the_score_alone_leads_to_the_best_combination(search, least_overlap):
    """The trait is noise, and at an overlap of 2 no single SNP gives a clue. Chance has 1 in 1,300."""
    best = [11, 62, 140, 199]

    def score(combinations):
        overlap = np.isin(combinations, best).sum(axis=1)
        return noise(combinations) + 2 * overlap * (overlap >= least_overlap)

    for seed in range(3):
        combinations, statistics, _ = run(null_study(200), 4, score, seed, search=search, evaluations=50_000)
        assert combinations[statistics.argmax()].tolist() == best


def test_relief_completes_a_model_with_a_snp_that_its_shortlist_lacks():
    study = gpumdr.simulate(model="velez_26", snps=200, samples=1000, positions="50,150")
    tried = run(study, 3, search="relief", evaluations=5000)[0]
    outsider = np.bincount(tried.ravel(), minlength=200).argmin()
    best = sorted([49, 149, outsider])
    combinations, statistics, _ = run(
        study, 3, lambda snps: np.isin(snps, best).sum(axis=1) / 1, search="relief", evaluations=5000
    )
    assert combinations[statistics.argmax()].tolist() == best


def test_relief_shortlists_a_pair_without_main_effects():
    study = gpumdr.simulate(model="velez_26", snps=200, samples=1000, positions="50,150")
    combinations, _, n_tried = run(study, 2, search="relief", evaluations=12)
    assert n_tried <= 12
    assert [49, 149] in combinations.tolist()


@pytest.mark.parametrize("budget", [500, 5000])
def test_snps_of_one_gene_are_not_combined(budget, tmp_path):
    genes = tmp_path / "genes.txt"
    genes.write_text("SNP GENE\n" + "".join(f"S{snp}\tG{snp % 4}\n" for snp in range(50)))
    combinations, _, n_tried = run(null_study(60), 2, search="cuckoo", genes=genes, evaluations=budget)
    allowed = {(a, b) for a, b in itertools.combinations(range(60), 2) if b >= 50 or (b - a) % 4}
    assert set(map(tuple, combinations)) <= allowed
    assert n_tried == min(budget, len(allowed))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S0 A\nS0 B\n", "line 2 puts S0 in a second gene"),
        ("rs1 A\n", "none of the scanned SNPs"),
        ("S0 A\nS1\n", "line 2 must have two words"),
        ("S0 A\nS1 A\nS2 A\n", "leaves 1"),
        ("", "none of the scanned SNPs"),
    ],
)
def test_a_bad_gene_file_is_refused(text, message, tmp_path):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=message):
        run(null_study(3), 2, search="cuckoo", genes=tmp_path / "genes")


def test_a_budget_past_the_limit_is_refused():
    with pytest.raises(InputError, match="at most"):
        run(null_study(5), 2, search="ants", evaluations=MAX_EVALUATIONS + 1)
