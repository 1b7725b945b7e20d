"""What `--genes` adds to a result: each SNP's genes, and the table of gene pairs."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
import pandas as pd

from gpumdr.confirm.gene_pairs import PARTNER_ONLY, WITH_ONLY, Rows, permutation_test, roles_of
from gpumdr.errors import InputError
from gpumdr.options.genes import GENE_PAIRS
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.results.tables import ResultTables
from gpumdr.study.genes import SEPARATOR
from gpumdr.words import counted

_SNP = ["id", "chr", "pos"]
"""Two SNPs may share an id."""
COLUMNS = [
    *("rank", "gene1", "gene2", "p_gene", "p_adjusted", "snps1", "snps2", "pairs"),
    *("snp1", "snp2", "statistic", "snp_p_adjusted", "snp_verdict"),
]


def has_gene_pairs(options: ScanOptions) -> bool:
    """Whether a scan writes the table. One that cannot is refused if the table was asked for."""
    obstacles = {
        "an --order without 2": 2 not in options.order,
        "a --search": options.search != "exhaustive",
        "--permutations 0": options.permutations == 0,
        "--pairs": options.pairs,
        "--collapse": options.collapse,
        "--correction explicit": options.correction == "explicit",
    }
    obstacle = next(filter(obstacles.get, obstacles), None)
    if options.gene_pairs and obstacle:
        raise InputError(f"--gene-pairs needs a scan of all pairs with permutations of the trait, not {obstacle}.")
    return not obstacle and options.genes is not None and options.gene_pairs != 0


def with_gene_tables(result: ResultTables, plan: Plan) -> ResultTables:
    if plan.options.genes is None:
        return result
    snps, models = plan.study.snps.reset_index(drop=True), result.models
    rows = {place: _rows_at(place, models, snps) for place in range(1, max(result.orders) + 1)}
    genes = np.append(snps["gene"].to_numpy(object), np.array([None]))
    models = models.assign(**{f"gene{place}": genes[its] for place, its in rows.items()})
    result = replace(result, models=models)
    if not has_gene_pairs(plan.options):
        return result
    pairs = models.assign(row1=rows[1], row2=rows[2]).loc[result.models_of(2).index]
    table, n_possible = _gene_pairs(plan, snps, pairs)
    return replace(result, summary=result.summary | {"gene_pairs": n_possible}, extras=result.extras | {"genes": table})


def _rows_at(place: int, models: pd.DataFrame, snps: pd.DataFrame) -> Rows:
    """[model]: its SNP's row in the study, or -1 if its order is lower."""
    own = models[[f"{name}{place}" for name in ("snp", "chr", "pos")]].set_axis(_SNP, axis=1)
    known = snps[_SNP].assign(row=snps.index).drop_duplicates(_SNP)
    return own.astype(object).merge(known.astype(object), "left")["row"].astype(float).fillna(-1).to_numpy(np.intp)


def _gene_pairs(plan: Plan, snps: pd.DataFrame, models: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The table, and the number of pairs of genes in the whole scan."""
    # A factor counts as a gene of its own, so that genes are tested against an exposure.
    labels = snps["gene"].where(snps["labels"].isna(), snps["id"].str.replace(SEPARATOR, ";"))
    memberships = labels.dropna().astype(str).str.split(SEPARATOR).explode()
    codes, names = pd.factorize(memberships)
    by_gene = memberships.index.to_numpy(np.intp)[np.argsort(codes, kind="stable")]
    genes = np.split(by_gene, np.bincount(codes).cumsum()[:-1]) if len(codes) else []
    roles = roles_of(plan.job)
    # A gene whose SNPs all have one of these roles meets no other gene like it.
    sides = [next((role for role in (WITH_ONLY, PARTNER_ONLY) if (roles[its] == role).all()), None) for its in genes]
    n_possible = math.comb(len(genes), 2) - sum(math.comb(sides.count(role), 2) for role in (WITH_ONLY, PARTNER_ONLY))

    most = plan.options.gene_pairs or GENE_PAIRS
    candidates = _all_pairs(sides) if n_possible <= most else _pairs_of_models(models, memberships.index, codes)
    chosen = list(islice((pair for pair in _once_each(candidates) if _apart(*(genes[gene] for gene in pair))), most))
    if not chosen:
        return pd.DataFrame(columns=COLUMNS), n_possible
    logging.getLogger("gpumdr").info(f"Testing {len(chosen):,} of {counted(n_possible, 'pair')} of genes.")
    reported = {(min(row.row1, row.row2), max(row.row1, row.row2)): row for row in models.itertuples()}
    records = []
    for (one, other), test in zip(chosen, permutation_test(plan.job, genes, chosen), strict=True):
        model = reported.get((min(test.snps), max(test.snps)))
        records.append(
            (
                *(0, names[one], names[other], test.p, min(1.0, test.p * n_possible)),
                *(len(genes[one]), len(genes[other]), test.n_pairs, *snps["id"][list(test.snps)], test.statistic),
                *((model.p_adjusted, model.verdict) if model else (np.nan, None)),
            )
        )
    table = pd.DataFrame(records, columns=COLUMNS).sort_values("p_gene", kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1), n_possible


def _all_pairs(sides: list[int | None]) -> Iterator[tuple[int, int]]:
    by_side = {
        side: [gene for gene, its in enumerate(sides) if its == side] for side in (None, WITH_ONLY, PARTNER_ONLY)
    }
    yield from combinations(by_side[None], 2)
    for one, other in combinations(by_side.values(), 2):
        yield from product(one, other)


def _pairs_of_models(models: pd.DataFrame, rows: pd.Index, codes: Rows) -> Iterator[tuple[int, int]]:
    """Those of confirmed models first, so that artefacts cannot crowd them out. `rows` is ascending."""
    for model in models.sort_values(
        "verdict", key=lambda verdicts: verdicts != "significant", kind="stable"
    ).itertuples():
        spans = (slice(rows.searchsorted(row), rows.searchsorted(row, "right")) for row in (model.row1, model.row2))
        one, other = (codes[span].tolist() for span in spans)
        yield from product(one, other)


def _once_each(pairs: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    seen = set()
    for pair in pairs:
        if (ordered := (min(pair), max(pair))) not in seen:
            seen.add(ordered)
            yield ordered


def _apart(one: Rows, other: Rows) -> bool:
    return not np.isin(one, other).any()
