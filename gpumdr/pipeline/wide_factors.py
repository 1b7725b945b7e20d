"""Models with a factor of more than three levels. The later stages see three, so their cells are counted again here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr import methods
from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Combinations
from gpumdr.confirm import cell_counts
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.recheck import Rechecker
from gpumdr.errors import InputError
from gpumdr.nulls.baselines import NO_EFFECT
from gpumdr.nulls.model import NullModel
from gpumdr.options.scan import ScanOptions
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.samples import cells_of

MAX_CELLS = 4096


def check_wide_factors(study: Study, options: ScanOptions, null: NullModel | None = None) -> None:
    """Refuse what knows only three levels. It is called before the null model is fitted, and again after."""
    if not study.wide_factors:
        return
    row, widest = max(study.wide_factors.items(), key=lambda each: len(each[1].categories))
    needs_recheck = null and not null.adjusted and null.facts(study)["kind"] == "polygenic"
    obstacles = {
        f"--method {options.method}": "missing_level" not in methods.method_class(options.method).defaults,
        f"--order {max(options.order)}": (len(widest.categories) + 1) ** max(options.order) > MAX_CELLS,
        f"--search {options.search}": options.search != "exhaustive",
        f"{options.matching}": study.matched,
        "--correction explicit": options.correction == "explicit",
        "--labels log-linear": options.labels == "log-linear",
        "--explicit-test": options.explicit_test,
        "--aggregate": options.aggregate,
        "--simplify": options.simplify,
        "--collapse": options.collapse,
        f"--method {options.method}, among relatives or mixed populations,": needs_recheck,
    }
    for name in (name for name, given in obstacles.items() if given):
        way_out = "choose an MDR method, such as --method gmdr" if name.startswith("--method") else f"do without {name}"
        raise InputError(
            f"{name} cannot take the {len(widest.categories)} levels of the factor {study.snps['id'].iat[row]!r}. "
            f"Group them into three, or {way_out}."
        )


def _as_snps(flags: np.ndarray, called: np.ndarray) -> np.ndarray:
    """[SNP, sample]"""
    return np.where(called, flags, MISSING).astype(np.uint8)


def _trait_columns(study: Study, null: NullModel, cell: np.ndarray, cells: np.ndarray) -> Columns:
    """[cell] each. Every cell is counted as a SNP whose first genotype it is, against all the others."""
    genotypes = Genotypes.from_doses(_as_snps(cell != cells[:, None], np.isin(cell, cells)))
    by_cell, singles = replace(study, genotypes=genotypes), np.arange(len(cells), dtype=np.int32)[:, None]
    columns = cell_counts.trait_columns(by_cell, null, singles, cell_counts.count_cells(by_cell, singles))
    return {name: values[:, 0] for name, values in columns.items()}


def _count_again(rechecker: Rechecker, method: BySample, rows: Combinations, sized: bool) -> tuple[Columns, tuple]:
    """One model's cells, and the effect of those that are H."""
    study, (doses, cells) = rechecker.study, method.own_cells(rechecker.study.genotypes, rows)
    cell = cells_of(study.genotypes, rows[None], method.layout)[0]
    description = method.describe_entries(study.genotypes, rows[None])
    columns = {f"dose{place}": its for place, its in enumerate(doses, 1)}
    for place, (row, names) in enumerate(zip(rows, cell_counts.genotype_names(study.snps.iloc[rows]), strict=True), 1):
        names = study.wide_factors[row].categories.to_numpy(object) if row in study.wide_factors else names
        columns[f"genotype{place}"] = names[doses[place - 1]]
    columns |= _trait_columns(study, rechecker.null, cell, cells)
    by_cell = {"label": description.labels} | description.cell_columns
    columns |= {name: values[0, cells] for name, values in by_cell.items()}
    if not (sized and "H" in columns["label"]):
        return columns, (None, *NO_EFFECT)
    high = _as_snps(np.isin(cell, cells[columns["label"] == "H"])[None], np.isin(cell, cells))
    design = rechecker.designs.design(high, 0)
    contrast = rechecker.designs.fit(design).contrast(np.array([0.0, 1.0, 0.0]))
    return columns, ("H", *contrast.effect(design.everyone.linear))


def with_all_levels(
    rechecker: Rechecker, method: BySample, found: Findings, sized: np.ndarray, models: Columns, cells: Columns
) -> tuple[Columns, Columns]:
    """The tables of one order. `sized` marks the models that get an effect size."""
    wide, n_cells = np.isin(found.combinations, list(rechecker.study.wide_factors)), 3**found.order
    models = models | {"model": models["model"].astype(object)}
    for place, its in enumerate(wide.T, 1):
        models[f"minus_log10_p{place}"] = np.where(its, np.nan, models[f"minus_log10_p{place}"])
    parts, done = [], 0
    for model in np.flatnonzero(wide.any(axis=1)):
        own, effect = _count_again(rechecker, method, found.combinations[model], sized[model])
        for name, value in zip(("effect_cells", "effect", "effect_low", "effect_high"), effect, strict=True):
            models[name][model] = value
        n = own["n"]
        models["model"][model], models["smallest_cell"][model] = "".join(own["label"]), n[n > 0].min(initial=n.sum())
        parts.append({name: values[done : n_cells * model] for name, values in cells.items()})
        parts.append({name: values[[n_cells * model] * len(n)] for name, values in cells.items()} | own)
        done = n_cells * (model + 1)
    parts.append({name: values[done:] for name, values in cells.items()})
    return models, {name: np.concatenate([part[name] for part in parts]) for name in cells}
