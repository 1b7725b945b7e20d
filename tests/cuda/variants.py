"""The variants that the quick tests cover. `python -m benchmarks.gpu` covers them all."""

from itertools import combinations

from gpumdr.backends.cuda.variants import TransformVariant, Variant
from gpumdr.tables.screens import Bound, MainEffect

TUNED = [
    *(
        Variant(by_resample, Bound.PEARSON, missing=missing)
        for by_resample in (True, False)
        for missing in (False, True)
    ),
    *(Variant(True, Bound.T_RATIO, MainEffect.LEVELS, missing=missing) for missing in (False, True)),
    *(Variant(False, bound, prefixed=True) for bound in (Bound.PEARSON, Bound.K2)),
    Variant(False, Bound.PEARSON, prefixed=True, subtracts=True),
]


def _meetings(variant):
    """Each pair of its settings, where the bound with its main effect and weights counts as one."""
    settings = [variant[1:4], variant.by_resample, variant.missing, variant.prefixed, variant.folds, variant.subtracts]
    return set(combinations(enumerate(settings), 2))


def _covering():
    """The tuned variants, and as few more as bring every two settings together."""
    chosen, everything = list(TUNED), list(Variant.all())
    unmet = set().union(*map(_meetings, everything)).difference(*map(_meetings, chosen))
    while unmet:
        chosen.append(max(everything, key=lambda variant: len(_meetings(variant) & unmet)))
        unmet -= _meetings(chosen[-1])
    return chosen


SOME_VARIANTS = _covering()
SOME_TRANSFORMS = [
    TransformVariant(Bound.PEARSON),
    TransformVariant(Bound.T_RATIO, MainEffect.LEVELS),
    TransformVariant(Bound.T_RATIO, MainEffect.LEVELS, missing=True, stored=True),
    TransformVariant(Bound.T_RATIO, MainEffect.DOSE, stored=True),
    TransformVariant(Bound.ACCURACY, missing=True),
    TransformVariant(Bound.DEVIANCE, MainEffect.LEVELS),
]
