"""The benchmark matrix. A study is the standard one, but for what its case says."""

from dataclasses import dataclass, field

STANDARD = {"samples": 4000, "snps": 3000}
"""With the simulator's defaults: half are cases, and minor allele frequencies are uniform on 0.05-0.5."""


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    study: dict = field(default_factory=dict)
    """Options of `gpumdr simulate`, and `format`, `covariates`, `ordinal` or `mice`."""
    scan: dict = field(default_factory=dict)
    target: float | None = None
    """The least rate with AVX-512, as a multiple of PLINK's pairs a second. It is half that without."""
    quick_snps: int | None = None
    """Under `--quick`, which leaves out the cases without one."""


ONCE, MEASURED, WIDE = {"permutations": 0}, {"trait": "continuous"}, {"snps": 30_000}
_PAIRS, _ADJUSTED = {"snps": 10_000}, {"snps": 10_000, "trait": "continuous", "covariates": True}
_REGRESSION = {"method": "regression"}

CASES = [
    Case("targets", "Pairs, binary trait", _PAIRS, {}, 300, 4000),
    Case("targets", "The same on two threads", _PAIRS, {"threads": 2}, 540, 4000),
    Case("targets", "Pairs, continuous trait with covariates", _ADJUSTED, {}, 250, 4000),
    Case("targets", "The same, 1% missing calls", _ADJUSTED | {"missing": 0.01}, {}, 150, 3000),
    Case(
        "targets",
        "Pairs, continuous trait with covariates",
        _ADJUSTED | {"snps": 5000, "samples": 40_000},
        {},
        100,
        2200,
    ),
    Case(
        "targets",
        "Pairs, continuous trait with covariates",
        _ADJUSTED | {"snps": 4000, "samples": 400_000},
        {},
        16,
        800,
    ),
    Case("targets", "Triples, binary trait", {"snps": 500}, {"order": 3}, 30, 80),
    Case("regression", "Binary trait, one pass", WIDE, ONCE | _REGRESSION),
    Case("regression", "Continuous trait, one pass", {"snps": 15_000} | MEASURED, ONCE | _REGRESSION),
    Case("regression", "Binary trait, 999 permutations", _PAIRS, _REGRESSION),
    Case("regression", "Continuous trait with covariates, 999 permutations", _ADJUSTED, _REGRESSION),
    Case("passes", "Pairs, `mbmdr`", WIDE, ONCE, quick_snps=30_000),
    Case("passes", "Pairs, `mbmdr`, continuous trait", _PAIRS | MEASURED, ONCE, quick_snps=10_000),
    Case("passes", "Pairs, `boost`", WIDE, ONCE | {"method": "boost"}),
    Case("passes", "Pairs, `k2`", WIDE, ONCE | {"method": "k2"}),
    Case("passes", "Pairs, `mdr` with 10 folds", _PAIRS, ONCE | {"method": "mdr"}, quick_snps=10_000),
    Case("passes", "Triples, `chi2`", {"snps": 1500}, ONCE | {"order": 3, "method": "chi2"}, quick_snps=900),
    Case("passes", "Triples, `mbmdr`", {"snps": 1500}, ONCE | {"order": 3}),
    Case("corners", "Standard study"),
    Case("corners", "Triples, continuous trait", {"snps": 200} | MEASURED, {"order": 3}),
    Case("corners", "Random shuffles x 199", scan={"shuffle": "random", "permutations": 199}),
    Case("corners", "Random shuffles x 99, continuous", MEASURED, {"shuffle": "random", "permutations": 99}),
    Case("corners", "99 permutations", scan={"permutations": 99}),
    Case("corners", "Survival", {"trait": "survival"}),
    Case("corners", "10% missing", {"missing": 0.1}),
    Case("corners", "200 samples", {"samples": 200}),
    Case("corners", "50 SNPs", {"snps": 50}),
    Case("corners", "Rare alleles (0.005-0.05)", {"maf": "0.005-0.05"}),
    Case("corners", "5% cases", {"case_fraction": 0.05}),
    Case("corners", "5% cases, as residuals", {"case_fraction": 0.05, "covariates": True}, {"null_model": "glm"}),
    Case("corners", "Mice, black coat", {"mice": True}),
    Case("corners", "--top 100000", scan={"top": 100_000}),
    *(Case("formats", name, {"format": name}, ONCE) for name in ("bed", "pgen", "vcf.gz", "bcf", "tsv")),
    *(
        Case("searches", name, {"snps": 1000}, {"search": name, "order": 4, "permutations": 19, "evaluations": 100_000})
        for name in ("cuckoo", "ants", "relief")
    ),
]

_TRAITS = {"qmdr": MEASURED, "ordmdr": MEASURED | {"ordinal": True}}
_SCREENED = ("mbmdr", "mdr", "boost", "k2", "chi2", "qmdr", "gmdr", "ormdr", "optmdr")
for _method in (*_SCREENED, "rmdr", "ordmdr"):
    _sizes = {1: 3000, 2: 1000, 3: 80} if _method in _SCREENED else {1: 1000, 2: 60, 3: 16}
    if _method == "mbmdr":
        _sizes |= {4: 30, 5: 16}
    for _order, _n_snps in _sizes.items():
        _scan = {"method": _method, "order": _order, "permutations": 19, "top": 100}
        CASES.append(Case("methods", f"{_method}, order {_order}", {"snps": _n_snps} | _TRAITS.get(_method, {}), _scan))
