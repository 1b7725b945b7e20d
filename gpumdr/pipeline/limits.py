"""The largest scan that is accepted."""

from gpumdr.engine.job import count_combinations
from gpumdr.errors import InputError
from gpumdr.options.scan import ScanOptions

MAX_COMBINATIONS = 10**15
"""For one order of an exhaustive scan: every pair of 40 million SNPs, or every triple of 180,000."""


def check_combinations(options: ScanOptions, n_snps: int, n_required: int) -> None:
    """It is called while the SNPs are read too, so more may follow."""
    for order in options.order if options.search == "exhaustive" and options.pairs is None else ():
        if (count := count_combinations(n_snps, n_required, order)) > MAX_COMBINATIONS:
            raise InputError(
                f"At least {n_snps:,} SNPs make {count:.1e} combinations of {order}, and the limit is "
                f"{MAX_COMBINATIONS:.0e}. Scan fewer SNPs (--prune-r2, --maf, --extract, --with), or use --search "
                "cuckoo, ants or relief."
            )
