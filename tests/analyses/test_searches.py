import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

import gpumdr
from gpumdr import InputError
from gpumdr.analyses.search import MAX_EVALUATIONS, ants, grow, prepare_search
from gpumdr.analyses.search.guide import Guide
from gpumdr.engine import candidates, worker
from gpumdr.options.scan import ScanOptions
from gpumdr.simulation.measures import snp_sets
from gpumdr.study.genes import with_genes
from gpumdr.study.genotypes import MISSING, Genotypes
from tests.studies import make_study, random_doses

each_search = pytest.mark.parametrize("search", ["cuckoo", "ants", "relief", "gibbs"])


def noise(combinations):
    """A fixed, negative and patternless score."""
    return np.sin(combinations @ np.sqrt(np.arange(2, 2 + combinations.shape[1])) * 1e4) - 5


def null_study(n_snps, **fields):
    rng = np.random.default_rng(0)
    return make_study(random_doses(rng, n_snps, 120, 0.02), rng.integers(2, size=120), **fields)


class Trial:
    """Stands in for a worker, and has the method score every set that the guide meets."""

    observed, n_reported = False, 10**6

    def __init__(self, score):
        self.score = score

    def __call__(self, combinations):
        return self.score(combinations)

    def tests_interaction(self, order):
        return False


def prepare(study, order, **options):
    parsed = ScanOptions.parse(method="beam", **options)
    return prepare_search(with_genes(study, parsed), order, parsed)


def run(study, order, score=noise, seed=1, **options):
    return prepare(study, order, **options)(Trial(score), study.trait.outcome, np.random.default_rng(seed))


def scan(study, **options):
    return gpumdr.scan(study, **{"method": "chi2", "permutations": 0, "null_model": "glm", "threads": 1} | options)


@pytest.mark.parametrize("size", range(1, 7))
@pytest.mark.parametrize("n_samples", [50, 1500, 20_000])
def test_the_guide_is_pearsons_chi_square(size, n_samples):
    rng = np.random.default_rng(size)
    doses, trait = random_doses(rng, 9, n_samples, 0.03), rng.exponential(size=n_samples)
    sets = rng.permuted(np.tile(np.arange(9), (4, 1)), axis=1)[:, :size]
    for snps, ours in zip(sets, Guide(Genotypes.from_doses(doses), trait).chi_squares(sets).T, strict=True):
        called = (doses[snps] != MISSING).all(axis=0)
        cells = np.unique(doses[snps][:, called], axis=1, return_inverse=True)[1]
        table = [np.bincount(cells, side[called]) for side in (trait > trait.mean(), trait <= trait.mean())]
        expected = chi2_contingency(table, correction=False)
        np.testing.assert_allclose(ours, [expected.statistic, expected.dof], atol=1e-9)


@each_search
@pytest.mark.parametrize(("order", "budget"), [(1, 30), (2, 1), (2, 1769), (3, 7), (3, 5000), (5, 5000)])
def test_a_search_keeps_to_its_budget(search, order, budget, monkeypatch):
    guided, chi_squares = [], Guide.chi_squares
    monkeypatch.setattr(Guide, "chi_squares", lambda self, sets: guided.append(sets.shape) or chi_squares(self, sets))
    combinations, statistics, n_tried = run(null_study(60), order, search=search, evaluations=budget)
    n_larger = sum(n_sets for n_sets, size in guided if size > order)
    assert len(set(map(tuple, combinations))) == len(combinations) == n_tried > 0
    assert n_tried + n_larger <= budget
    assert search == "gibbs" or n_tried + n_larger > budget / 2
    assert (np.diff(combinations) > 0).all()
    np.testing.assert_allclose(statistics, noise(combinations))


@pytest.mark.parametrize("search", ["cuckoo", "ants", "relief"])
def test_a_budget_that_covers_everything_tries_everything(search):
    combinations, _, _ = run(null_study(9, required=np.arange(9) % 4 == 3), 4, search=search)
    expected = [snps for snps in itertools.combinations(range(9), 4) if {3, 7} & set(snps)]
    assert sorted(map(tuple, combinations)) == expected


@pytest.mark.parametrize(
    "options", ["cuckoo", "ants", "relief", "gibbs", {"search": "cuckoo", "group_size": 20}], ids=str
)
def test_every_combination_holds_a_required_snp(options):
    study = null_study(200, required=np.isin(np.arange(200), [17, 150]))
    options = options if isinstance(options, dict) else {"search": options}
    combinations, _, n_tried = run(study, 3, evaluations=2000, **options)
    assert np.isin(combinations, [17, 150]).any(axis=1).all()
    assert n_tried > 300


@each_search
def test_threads_and_pickling_change_nothing(search):
    study = null_study(100)
    prepared = prepare(study, 3, search=search, evaluations=3000)
    copies = [prepared, prepared, pickle.loads(pickle.dumps(prepared))]
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda each: each(Trial(noise), study.trait.outcome, np.random.default_rng(1)), copies))
    for combinations, _, _ in runs[1:]:
        np.testing.assert_array_equal(combinations, runs[0][0])


@pytest.mark.parametrize("search", ["cuckoo", "ants"])
@pytest.mark.parametrize(("method", "trait"), [("chi2", "binary"), ("mbmdr", "continuous")])
def test_effects_of_pairs_lead_to_a_model_of_four(search, method, trait):
    """No single SNP gives a clue, and chance has 1 in 1,300."""
    for seed in range(2):
        study = gpumdr.simulate(
            model="xor_chain", order=4, heritability=0.2, trait=trait, snps=200, samples=1500, seed=seed
        )
        models = scan(study, search=search, method=method, order=4, evaluations=50_000, top=3).models
        assert snp_sets(models)[0] == snp_sets(study.truth)[0]


def test_ants_draw_distinct_snps_in_proportion_to_pheromone():
    pheromone, pairs = np.array([1.0, 1e-9, 4, 2, 3]), np.empty((20_000, 2), np.int32)
    ants._walk(pheromone, pairs, np.random.default_rng(0))
    shares = pheromone / pheromone.sum()
    expected = shares[:, None] * shares / (1 - shares[:, None]) * (1 - np.eye(5))
    np.testing.assert_allclose(np.bincount(pairs @ [5, 1], minlength=25) / len(pairs), expected.ravel(), atol=0.01)


def test_large_ants_meet_a_pair_without_main_effects():
    """Random pairs would meet it in 5 of these studies."""
    studies = [gpumdr.simulate(model="velez_01", snps=300, samples=400, seed=seed) for seed in range(12)]
    found = [snp_sets(scan(study, search="ants", evaluations=18_000, top=1).models) for study in studies]
    assert sum(models == snp_sets(study.truth) for models, study in zip(found, studies, strict=True)) >= 9


def test_a_strong_main_effect_does_not_crowd_out_an_interaction():
    options = {"model": "marchini_additive,xor", "order": "1,2", "heritability": "0.2,0.02", "trait": "continuous"}
    study = gpumdr.simulate(snps=1500, samples=3000, positions="1,2,900", **options)
    combinations = np.array([[1, 899], *([0, snp] for snp in range(2, 1500))], np.int32)
    joint, beyond_main_effects = Guide(study.genotypes, study.trait.outcome).merits(combinations).T
    assert joint.argmin() == beyond_main_effects.argmax() == 0


def test_cuckoos_search_each_choice_of_groups_and_keep_100_models_of_it():
    combinations, _, n_tried = run(null_study(120), 2, search="cuckoo", group_size=30, evaluations=3000)
    choices, counts = np.unique(combinations // 30, axis=0, return_counts=True)
    assert choices.tolist() == list(map(list, itertools.combinations(range(4), 2)))
    assert counts.tolist() == [100] * 6
    assert n_tried == 3000


@pytest.mark.parametrize("method", ["rule", "mdr"])
def test_growth_extends_the_best_pairs_by_every_snp(method, monkeypatch):
    monkeypatch.setattr(grow, "KEPT", 12)
    study, ranked = null_study(13), {}
    for order in (2, 3, 4):
        ranked[order] = snp_sets(scan(study, method=method, order=order).models)
    kept = ranked[2][:12]
    for order in (3, 4):
        tried = [snps for snps in ranked[order] if any(parent < snps for parent in kept)]
        kept = tried[:12]
    result = scan(study, method=method, order=4, search="grow", top=30)
    assert snp_sets(result.models) == tried[:30]
    assert result.summary["combinations"] == len(tried)


@pytest.mark.parametrize(("method", "backend"), [("rule", "cpu"), ("chi2", "cpu"), ("chi2", "numpy")])
def test_the_screen_loses_none_of_the_best_extensions(method, backend, monkeypatch):
    """Few survivors fit in a call, so the floors rise from one parent to the next."""
    study = null_study(14)
    everything = scan(study, method=method, order=3).models
    monkeypatch.setattr(worker, "MOST_SURVIVORS", 10)
    monkeypatch.setattr(candidates, "FIRST_ROUND", 2)
    result = scan(study, method=method, order=3, search="grow", top=12, backend=backend)
    assert snp_sets(result.models) == snp_sets(everything[:12])
    assert result.summary["combinations"] == len(everything)


def test_a_main_effect_bars_only_the_rules_that_it_could_explain():
    rng = np.random.default_rng(0)
    doses = random_doses(rng, 20, 2000, 0, maf=(0.4, 0.5))
    risk = 0.15 + 0.15 * doses[0] + 0.5 * ((doses[1] == 0) & (doses[2] == 0))
    study = make_study(doses, rng.random(2000) < risk)
    alone = [chi2_contingency(crosstab(snp, study.trait.outcome).count).pvalue for snp in doses[:3]]
    assert max(alone) < 0.01
    models = scan(study, method="rule").models
    counted = snp_sets(models[models["statistic"] > 0])
    assert [snps for snps in counted if snps & {"S0", "S1", "S2"}] == [{"S1", "S2"}] == counted[:1]


def test_growth_that_keeps_every_pair_has_the_permutations_of_a_full_scan():
    study, options = null_study(12), {"method": "rule", "order": "2-3", "permutations": 9, "top": 3, "threads": 2}
    grown, full = scan(study, search="grow", **options), scan(study, **options)
    assert grown.summary["permutation_maxima"] == full.summary["permutation_maxima"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "grow", "evaluations": 5}, "`evaluations` needs"),
        ({"search": "ants", "group_size": 5}, "`group_size` needs"),
        ({"search": "cuckoo", "modules": 1}, "`modules` needs"),
        ({"search": "cuckoo", "group_size": 30}, "leaves 1"),
        ({"search": "gibbs"}, "beam"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        scan(null_study(20), **options)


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
    assert 0.9 * min(budget, len(allowed)) <= n_tried <= min(budget, len(allowed))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S0 A\nS0 B\n", "line 2 puts S0 in a second gene"),
        ("rs1 A\n", "none of the scanned SNPs"),
        ("S0 A\nS1\n", "line 2 has 1 fields"),
        ("S0 A\nS1 A\nS2 A\n", "leaves 1"),
        ("", "is empty"),
    ],
)
def test_a_bad_gene_file_is_refused(text, message, tmp_path):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=message):
        run(null_study(3), 2, search="cuckoo", genes=tmp_path / "genes")


def test_a_budget_past_the_limit_is_refused():
    with pytest.raises(InputError, match="at most"):
        run(null_study(5), 2, search="ants", evaluations=MAX_EVALUATIONS + 1)
