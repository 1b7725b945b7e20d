"""The mixed model, its kinships and the components, against dense algebra, GenABEL, GEMMA and PLINK."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bed_reader import open_bed

from gpumdr import InputError
from gpumdr.nulls import components, kinship, pedigree
from gpumdr.nulls.baselines import baseline_of
from gpumdr.nulls.kernels import Spectrum
from gpumdr.nulls.kinship_files import read_kinship
from gpumdr.nulls.lanczos import WIDTH, Implicit
from gpumdr.nulls.model import fit_null_model
from gpumdr.nulls.packed import PackedRelationships
from gpumdr.options.null_model import NullOptions
from gpumdr.study.genotypes import MISSING, Genotypes
from tests.nulls.studies import first_dose_term, siblings, strangers, study_of, two_populations
from tests.study.files import load, write_bed


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def grm(doses):
    frequencies = doses.mean(axis=1, keepdims=True) / 2
    values = (doses - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies))
    matrix = values.T @ values
    return matrix / matrix.diagonal().mean()


def polygenic(study, **options):
    return fit_null_model(study, NullOptions.parse(null_model="polygenic", **options))[1]


def test_residuals_match_genabel(rng):
    table = pd.read_csv(Path(__file__).parent / "data" / "genabel.tsv", sep="\t")
    study = study_of(strangers(rng, 6, len(table)), table["q"].to_numpy(), age=table["age"])
    ids = table[["FID", "IID", "PAT", "MAT"]].astype(str).set_axis(["fid", "iid", "father", "mother"], axis=1)
    model = polygenic(replace(study, samples=ids.assign(sex=0)))
    assert model.facts(study)["heritability"] == 0.471011
    np.testing.assert_allclose(model.scores, table["residual"], atol=2e-6)


def test_a_pedigree_gives_the_textbook_relationships():
    """c and d are full siblings of absent parents, e is their child, f its half-sibling, and g its own father."""
    rows = [("e", "c", "d"), ("c", "a", "b"), ("d", "a", "b"), ("f", "c", "0"), ("g", "g", "0")]
    samples = pd.DataFrame(rows, columns=["iid", "father", "mother"]).assign(fid="1")
    expected = [[1.25, 0.75, 0.75, 0.375, 0], [0.75, 1, 0.5, 0.5, 0], [0.75, 0.5, 1, 0.25, 0], [0.375, 0.5, 0.25, 1, 0]]
    np.testing.assert_allclose(pedigree.relationships(samples).toarray(), [*expected, [0, 0, 0, 0, 1]])
    assert pedigree.unrelated(samples).tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("n_snps", [100, 500])
def test_fits_and_tests_are_generalised_least_squares(rng, n_snps):
    doses, _, genetic = siblings(rng, n_snps, 12)
    age, term = rng.normal(size=(2, len(genetic)))
    values = genetic + age + rng.normal(size=len(genetic))
    study = study_of(doses, values, age=age)
    model = polygenic(study)
    h, matrix = model.facts(study)["heritability"], grm(doses)

    def gls(h, *columns):
        covariance = h * matrix + (1 - h) * np.eye(len(age))
        return sm.GLS(values, sm.add_constant(np.column_stack(columns)), covariance).fit(), covariance

    fit, covariance = gls(h, age)
    assert fit.llf > max(gls(h - 0.01, age)[0].llf, gls(h + 0.01, age)[0].llf)
    np.testing.assert_allclose(model.scores, (1 - h) * np.linalg.solve(covariance, fit.resid), atol=1e-8)
    contrast = baseline_of(model.regression(study), age[None]).contrast(term)
    assert contrast.estimate == pytest.approx(gls(h, age, term)[0].params[-1])
    fit = gls(h, age, doses[0], doses[1], doses[0] * doses[1])[0]
    assert first_dose_term(study, model) == pytest.approx((fit.params[-1], fit.bse[-1]))
    spectrum, vectors = np.linalg.eigh(covariance)
    whitened = np.sqrt(1 - h) * (vectors / np.sqrt(spectrum)) @ vectors.T @ gls(h, age)[0].resid
    np.testing.assert_allclose(Spectrum.of(matrix).fit(age[:, None], values, h).whitened, whitened, atol=1e-8)


def test_packed_products_equal_the_matrix_s_on_any_threads(rng):
    doses, columns = strangers(rng, 4200, 131), rng.normal(size=(131, WIDTH))
    gapped = Genotypes.from_doses(np.where(rng.random(doses.shape) < 0.02, MISSING, doses).astype(np.uint8))
    frequencies, levels = gapped.minor_frequencies, gapped.levels(slice(None))
    filled = np.where(levels == MISSING, np.rint(2 * frequencies)[:, None], levels)
    values = (filled - filled.mean(axis=1, keepdims=True)) / np.sqrt(frequencies * (1 - frequencies))[:, None]
    matrix = values.T @ values
    one, three = (PackedRelationships(gapped, frequencies, n_threads)(columns) for n_threads in (1, 3))
    np.testing.assert_allclose(one, matrix @ columns / matrix.diagonal().mean(), atol=1e-4)
    assert np.array_equal(one, three)


def test_the_iterative_fit_agrees_with_the_exact_one(rng):
    doses, _, genetic = siblings(rng, 500, 30)
    design, matrix = rng.normal(size=(len(genetic), 2)), grm(doses)
    values = genetic + design[:, 0] + rng.normal(size=len(genetic))
    exact, iterative = Spectrum.of(matrix), Implicit(matrix.__matmul__).fit(design, values)
    assert iterative.heritability == pytest.approx(exact.fit(design, values).heritability, abs=0.03)
    same = exact.fit(design, values, iterative.heritability)
    np.testing.assert_allclose(iterative.residuals, same.residuals, atol=1e-3)
    assert np.corrcoef(iterative.whitened, same.whitened)[0, 1] > 0.999
    assert iterative.shrinkage == pytest.approx(same.shrinkage, rel=0.02)


@pytest.mark.parametrize("largest_exact", [4096, 10])
def test_components_match_plink(rng, tmp_path, plink, monkeypatch, largest_exact):
    monkeypatch.setattr(components, "LARGEST_EXACT", largest_exact)
    doses = rng.binomial(2, rng.uniform(0.25, 0.75, (400, 3))[:, np.arange(300) % 7 % 3]).astype(np.uint8)
    doses[1::10] = doses[::10]
    bed = write_bed(tmp_path / "study", doses, rng.normal(size=300))
    kept = plink("plink1.9", "--bfile", bed, "--indep-pairwise", 50, 5, 0.2)
    theirs = plink("plink1.9", "--bfile", bed, "--extract", f"{kept}.prune.in", "--pca", 2)
    expected = np.loadtxt(f"{theirs}.eigenvec", usecols=(2, 3)) * np.sqrt(300)
    ours = components.principal_components(load(bed, extract="rs1,rs2"), 2)[0]
    np.testing.assert_allclose(ours * np.sign((ours * expected).sum(axis=0)), expected, atol=1e-3)


def test_a_large_sibship_does_not_become_a_component(rng):
    doses, population = two_populations(rng, 300, 200)
    study = study_of(np.hstack([doses, doses[:, [0] * 150]]), rng.normal(size=350))
    study.samples.loc[200:, ["fid", "father"]] = "family", "absent"
    first = components.principal_components(study, 1)[0][:, 0]
    assert abs(np.corrcoef(first[:200], population)[0, 1]) > 0.95


@pytest.mark.parametrize(
    ("program", "flags", "ending"),
    [
        ("plink1.9", ["--make-grm-bin"], ""),
        ("plink1.9", ["--make-grm-gz"], ".grm.gz"),
        ("plink1.9", ["--make-rel"], ".rel"),
        ("plink1.9", ["--make-rel", "square0"], ".rel"),
        ("plink2", ["--make-rel", "bin"], ".rel.bin"),
        ("plink2", ["--make-rel", "square"], ""),
        ("plink2", ["--make-rel", "zs"], ""),
        ("plink2", ["--make-grm-list", "zs"], ".grm.zst"),
    ],
)
def test_kinship_files_are_matched_by_id(rng, tmp_path, plink, program, flags, ending):
    doses = strangers(rng, 80, 60)
    bed = write_bed(tmp_path / "study", doses, np.where(np.arange(60) % 4, rng.normal(size=60), -9))
    kept = np.flatnonzero(np.arange(60) % 4)
    expected = grm(doses)[np.ix_(kept, kept)]
    matrix = read_kinship(Path(f"{plink(program, '--bfile', bed, *flags)}{ending}"), load(bed))
    np.testing.assert_allclose(matrix - expected / expected.diagonal().mean(), 0, atol=1e-4)


def test_a_matrix_without_ids_follows_the_input_s_order(rng, tmp_path):
    doses, _, genetic = siblings(rng, 80, 6, 10)
    bed = write_bed(tmp_path / "study", doses, np.append(-9, genetic[1:]))
    np.savetxt(file := tmp_path / "result.sXX.txt", grm(doses))
    assert np.corrcoef(read_kinship(file, load(bed)).ravel(), grm(doses)[1:, 1:].ravel())[0, 1] > 1 - 1e-9
    assert polygenic(load(bed), kinship=file).facts(load(bed))["heritability"] > 0.5
    np.savetxt(file, grm(doses)[1:, 1:])
    with pytest.raises(InputError, match="for the 60 samples that the genotype file has"):
        read_kinship(file, load(bed))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null_model": "polygenic"}, "needs relatives in the pedigree"),
        ({"kinship": "pedigree"}, "lists no relatives"),
        ({"kinship": "absent.rel"}, "neither a matrix nor the prefix"),
        ({"kinship": "genotypes", "null_model": "glm"}, "does not use --kinship"),
        ({"pcs": 9}, "too many"),
        ({"scale": "risk"}, "is for a binary trait"),
        ({"condition": "S99"}, "'S99' is not in"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(InputError, match=message):
        fit_null_model(study_of(strangers(rng, 8, 100), rng.normal(size=100)), NullOptions.parse(**options))


def test_the_mice_s_heritability_matches_gemma(public_data, tmp_path):
    if not shutil.which("gemma"):
        pytest.skip("gemma is not installed")
    mice = public_data / "mouse"
    fam = pd.read_csv(mice / "mouse_hs1940.fam", sep="\t", header=None, dtype=str, na_filter=False).iloc[:, :6]
    kept = np.flatnonzero(fam[5] != "NA")[:500]  # a part of the mice and the SNPs keeps both programs quick
    doses = open_bed(mice / "mouse_hs1940.bed", iid_count=len(fam)).read(np.s_[kept, ::5], "int8")
    write_bed(tmp_path / "mice", doses.T.astype(np.uint8), fam[5][kept])
    (tmp_path / "one").write_text("rs0\n")
    for arguments in ("-gk 2", "-k output/result.sXX.txt -lmm 1 -snps one"):
        subprocess.run(["gemma", "-bfile", "mice", *arguments.split()], cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "output" / "result.log.txt").read_text()
    expected = float(log.partition("pve estimate in the null model = ")[2].split()[0])
    study = load(tmp_path / "mice")
    for source in (kinship.GENOTYPES, tmp_path / "output" / "result.sXX.txt"):
        assert polygenic(study, kinship=source).facts(study)["heritability"] == pytest.approx(expected, abs=0.01)
