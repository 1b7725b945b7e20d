from functools import partial

import numpy as np
import pytest

from gpumdr import InputError
from gpumdr.analyses.search.relief import MAX_SAMPLES, Neighbourhood
from gpumdr.study.genotypes import MISSING, Genotypes
from tests.studies import random_doses


@pytest.mark.parametrize(
    ("kind", "missing", "n_snps"),
    [("binary", 0, 30), ("binary", 0.1, 530), ("continuous", 0, 70), ("continuous", 0.1, 30)],
)
def test_weights_agree_with_skrebate(kind, missing, n_snps, monkeypatch):
    from skrebate import ReliefF

    rng = np.random.default_rng(1)
    doses = random_doses(rng, n_snps, 90, missing)
    values = rng.normal(size=90) + (doses[0] + doses[1]) % 2
    values = (values > 1).astype(float) if kind == "binary" else values
    weights = Neighbourhood.of(Genotypes.from_doses(doses)).weights(values, 10)
    # skrebate leaves equally distant neighbours to NumPy's unstable sort, which differs between processors.
    monkeypatch.setattr(np, "argsort", partial(np.argsort, kind="stable"))
    expected = ReliefF(n_neighbors=10).fit(np.where(doses == MISSING, np.nan, doses).T, values)
    np.testing.assert_allclose(weights, expected.feature_importances_, atol=1e-12)


@pytest.mark.parametrize(("n_samples", "memory"), [(MAX_SAMPLES + 1, None), (5000, 10)])
def test_too_many_samples_are_refused(n_samples, memory):
    genotypes = Genotypes.from_doses(np.zeros((2, n_samples), np.uint8))
    with pytest.raises(InputError, match="use --search ants or cuckoo"):
        Neighbourhood.of(genotypes, memory)
