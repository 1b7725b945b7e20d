"""The largest inputs that are accepted."""

from gpumdr.errors import InputError
from gpumdr.resources import MIB

MAX_SAMPLES = 2_000_000
MAX_SNPS = 20_000_000


def check_size(name: object, n_samples: int = 0, n_snps: int = 0) -> None:
    for count, limit, noun in ((n_samples, MAX_SAMPLES, "samples"), (n_snps, MAX_SNPS, "SNPs")):
        if count > limit:
            raise InputError(
                f"{name} has more than {limit:,} {noun}, which is the limit. Write a subset first, for "
                f"example with `plink2 {'--keep' if noun == 'samples' else '--extract'} FILE --make-pgen`."
            )


def too_large(what: str, needed: int, budget: int, way_out: str) -> InputError:
    return InputError(
        f"{what} need {-(-needed // MIB):,} MiB, but this job may use {budget // MIB:,} MiB. "
        f"Give it more memory (see --memory), or {way_out}."
    )
