"""Test a result's models in a second study, with their cell labels frozen."""

from __future__ import annotations

import dataclasses
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from gpumdr.arrays import Floats
from gpumdr.atomic import exclusively, replacing
from gpumdr.confirm.alignment import Aligned, Discovered, align
from gpumdr.confirm.cell_counts import cell_levels
from gpumdr.confirm.frozen import FrozenTest, FrozenTester
from gpumdr.confirm.overlap import scanned_study, shared_samples
from gpumdr.errors import InputError
from gpumdr.nulls.duplicates import with_samples
from gpumdr.nulls.groups import Groups, check_groups
from gpumdr.nulls.model import Use, fit_null_model
from gpumdr.nulls.regression import effect_measure
from gpumdr.options.null_model import NullOptions
from gpumdr.options.parsing import recorded
from gpumdr.options.replication import ReplicateOptions
from gpumdr.options.study import StudyOptions
from gpumdr.readers.formats import input_paths
from gpumdr.resources import available_cores
from gpumdr.results import files
from gpumdr.results.tables import FORMAT_VERSION, ResultTables
from gpumdr.results.tsv import write_tsv
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.load import load_study
from gpumdr.study.model import Study
from gpumdr.version import __version__
from gpumdr.words import some

log = logging.getLogger("gpumdr")

SUFFIXES = (".tsv", ".json")
VERDICTS = ("replicated", "not_replicated", "untested")
NOTABLE_RESIDUAL = 1.0
"""BOOST has no labels for its interaction, so cells this far from their main effects stand in for them."""
MOST_SHARED = 0.95
"""Beyond this share, the rest are more likely copies that were missed than new samples."""
_THREE_LEVELS = "A replication takes up to three, so group them alike in both studies."
_NO_OVERLAP = "A replication needs other samples. For a new trial of the same lines, add --allow-overlap."


@dataclass(frozen=True, eq=False)
class Replication:
    """The two output files, in memory. docs/replication.md describes every column and key."""

    models: pd.DataFrame
    summary: dict[str, Any]


class _Frozen(NamedTuple):
    rank: int
    verdict: str | None
    snps: list[Discovered]
    labels: str
    interaction: bool
    sizes: tuple[int, ...]
    """Of its cells."""
    by_dose: bool
    """The scan tested the product of the doses, and the labels only give its direction."""


def replicate(result: ResultTables | str | Path, source: Any, options: ReplicateOptions) -> Replication:
    prefix = None if isinstance(result, ResultTables) else files.result_prefix(result)
    discovery = result if isinstance(result, ResultTables) else files.load(result)
    for name, what in (("collapse", "genes' classes"), ("combine", "traits' weights")):
        if discovery.summary["options"].get(name):
            raise InputError(f"A scan with --{name} cannot be replicated, because its result does not hold the {what}.")
    if options.out:
        _refuse_a_scan_s_prefix(options.out)
        named = [value for name, value in vars(options).items() if name != "out" and isinstance(value, Path)]
        paths = [*input_paths(source), *named]
        files.check_destination(options.out, options.force, paths, SUFFIXES)
    frozen = [model for order in discovery.orders for model in _freeze(discovery, order, options.top)]
    needed = dict.fromkeys(snp for model in frozen for snp in model.snps)
    study = _load(source, options.only(StudyOptions), discovery, needed)
    _check_trait(discovery, study)
    if study.wide_factors:
        raise InputError(f"A factor of --env-name has more than three levels in the second study. {_THREE_LEVELS}")
    if frozen and not options.allow_overlap:
        study = _without_overlap(discovery, prefix, study, needed)
    # The scale is part of what the scan claimed.
    scale = "risk" if discovery.summary.get("null_model", {}).get("scale") == "risk" else None
    model_options = dataclasses.replace(options.only(NullOptions), scale=scale)
    study, null = fit_null_model(study, model_options, Use(n_threads=available_cores()))
    groups = null.groups(study, options.strata)
    notes = [*study.notes, *null.notes, *null.reasons, *check_groups(groups, study)]
    for note in notes:
        log.info("%s", note)
    snps = align(needed, study)
    tester = FrozenTester(study, null, groups)
    with one_blas_thread():
        tests = [_test(model, [snps[snp] for snp in model.snps], study, tester) for model in frozen]
    if frozen and not options.allow_overlap and all(a.sizes == b.sizes for a, b in zip(frozen, tests, strict=True)):
        raise InputError(f"Every cell has the size that it had in the scan, so these are its samples. {_NO_OVERLAP}")
    warnings = list(null.cautions)
    if discovery.summary["covariates"] and not null.covariates(study).size:
        warnings.append("The scan had covariates and the second study has none. Add --covar, or --chr for X.")
    for warning in warnings:
        log.warning("%s", warning)
    models = _table(frozen, tests, snps, discovery.orders, options.alpha)
    summary = _summary(prefix, discovery, study, options, models, snps, groups, [*notes, *warnings])
    summary["null_model"] = null.facts(study) | {"requested": options.null_model}
    if options.out:
        targets = files.output_paths(options.out, SUFFIXES)
        with exclusively(options.out, targets), replacing(*targets) as (table, record):
            _refuse_a_scan_s_prefix(options.out)
            write_tsv(models, table)
            record.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return Replication(models, summary)


def _refuse_a_scan_s_prefix(out: Path) -> None:
    if Path(f"{out}.cells.tsv").exists():
        raise InputError(f"--out {out} would overwrite a scan, which a replication never does. Choose another --out.")


def _freeze(discovery: ResultTables, order: int, top: int | None) -> list[_Frozen]:
    facts, models = discovery.summary["orders"][str(order)], discovery.models_of(order)
    if top is None and facts["verdicts"] is None:
        raise InputError(
            "The scan had no permutations, so it does not say which models passed. Add --top N to test its best N."
        )
    chosen = models.head(top) if top else models[models["verdict"].isin(["significant", "linked"])]
    for rank in chosen["rank"][chosen["model"].map(len) > 3**order].head(1):
        raise InputError(f"The model of rank {rank} has a factor of more than three levels. {_THREE_LEVELS}")
    cells = discovery.cells[discovery.cells["order"] == order] if "order" in models else discovery.cells
    cells = cells[cells["rank"].isin(chosen["rank"])]
    by_model = {name: cells[name].to_numpy().reshape(len(chosen), 3**order) for name in cells}
    frozen, interaction = [], facts["tests_interaction"]
    by_dose = discovery.summary["method"]["name"] == "regression"
    for index, model in enumerate(chosen.to_dict("records")):
        its = {name: values[index] for name, values in by_model.items()}
        labels = model["model"]
        if interaction and "residual" in its:
            notable = np.abs(its["residual"]) >= NOTABLE_RESIDUAL
            labels = "".join(np.where(notable, np.where(its["residual"] > 0, "H", "L"), "O"))
        snps = [_discovered(model, its, place, discovery.summary["factors"]) for place in range(1, order + 1)]
        frozen.append(_Frozen(model["rank"], model["verdict"], snps, labels, interaction, tuple(its["n"]), by_dose))
    return frozen


def _discovered(model: dict[str, Any], cells: dict[str, Any], place: int, factors: list[str]) -> Discovered:
    name, doses = model[f"snp{place}"], cells[f"dose{place}"].astype(int)
    genotypes = [cells[f"genotype{place}"][np.argmax(doses == dose)] for dose in range(3)]
    return Discovered(
        name,
        str(model[f"chr{place}"]),
        None if name in factors else (model[f"allele{place}"], model[f"other_allele{place}"]),
        tuple(None if pd.isna(genotype) else genotype for genotype in genotypes),
        np.sum(doses * cells["n"]) / max(2 * cells["n"].sum(), 1),
    )


def _load(source: Any, options: StudyOptions, discovery: ResultTables, snps: Iterable[Discovered]) -> Study:
    """Read only the SNPs that are needed, so that the second study can be a biobank."""
    # With the scan's other leading SNPs, an input that has none at all is surely the wrong one.
    leading = discovery.models.head(1000).filter(regex=r"^snp\d$").to_numpy(object).ravel()
    names = dict.fromkeys([*(snp.id for snp in snps), *leading[pd.notna(leading)]])
    with TemporaryDirectory() as folder:
        listed = Path(folder) / "snps"
        listed.write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
        try:
            extract = None if isinstance(source, Study) else listed
            study = load_study(source, dataclasses.replace(options, extract=extract))
        except InputError as error:
            if folder not in str(error):
                raise
            raise InputError(
                f"The second study has none of the scan's SNPs ({some(names, 3)}). "
                "SNPs are matched by id, so give them the same ids in both studies."
            ) from None
    notes = [note for note in study.notes if folder not in note and "--extract" not in note]
    fingerprints = {name: digest for name, digest in study.fingerprints.items() if folder not in name}
    return dataclasses.replace(study, notes=notes, fingerprints=fingerprints)


def _check_trait(discovery: ResultTables, study: Study) -> None:
    """H means a higher value in one kind of trait and an earlier event in another."""
    kind = discovery.summary["trait"]["kind"]
    if study.trait.kind != kind:
        raise InputError(
            f"The models were found with a trait that is {kind}, but {study.trait.name} is {study.trait.kind}. "
            "Choose the same trait with --pheno, --pheno-name, --event-name and --trait."
        )


def _without_overlap(discovery: ResultTables, prefix: str | None, study: Study, snps: Iterable[Discovered]) -> Study:
    scanned = scanned_study(discovery, prefix, lambda source, options: _load(source, options, discovery, snps))
    if scanned is None:
        note = "The scan's input cannot be read again, so samples that were in it cannot be told. Use --remove for any."
        return dataclasses.replace(study, notes=[*study.notes, note])
    with one_blas_thread():
        shared = shared_samples(scanned, study)
    if study.matched:
        assert study.strata
        shared = np.isin(study.strata.codes, study.strata.codes[shared])
    if not shared.any():
        return study
    found = f"{shared.sum():,} of the {len(shared):,} samples were in the scan"
    if shared.mean() > MOST_SHARED or not np.ptp(study.trait.outcome[~shared]):
        raise InputError(f"{found}. {_NO_OVERLAP}")
    study = with_samples(study, np.flatnonzero(~shared), "that were in the scan")
    return dataclasses.replace(study, notes=[*study.notes, f"{found}, and are left out."])


def _test(model: _Frozen, snps: list[Aligned], study: Study, tester: FrozenTester) -> FrozenTest:
    if any(snp.row is None for snp in snps):
        return FrozenTest()
    chromosomes = tester.designs.chromosomes_of(snp.row for snp in snps if snp.row is not None)
    signs = np.array(["LOH".index(label) - 1.0 for label in model.labels])
    doses = np.stack([snp.doses(study) for snp in snps])
    if model.by_dose:
        levels, sizes = cell_levels(2), np.array(model.sizes)
        centred = (levels - levels @ sizes[:, None] / sizes.sum()).prod(axis=0)
        signs = np.sign(np.sum(sizes * signs * centred)) * levels.prod(axis=0)
    return tester.test(doses, signs, chromosomes, model.interaction, not model.by_dose)


def holm(p_values: Floats) -> Floats:
    """Step-down Bonferroni, which holds however the models overlap. NaN stays NaN and does not count."""
    ascending = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[ascending] = np.maximum.accumulate(p_values[ascending] * np.arange(len(ascending), 0, -1))
    return np.minimum(adjusted, 1)


def _note(model: _Frozen, test: FrozenTest, snps: list[Aligned]) -> str | None:
    notes = [snp.note for snp in snps if snp.note]
    if len(set(model.labels)) == 1:
        notes.append("The scan gave all of its cells one label.")
    elif np.isnan(test.z) and all(snp.row is not None for snp in snps):
        notes.append("The second study has too few samples in its labelled cells, or in their families.")
    return " ".join(notes) or None


def _table(
    frozen: list[_Frozen],
    tests: list[FrozenTest],
    snps: dict[Discovered, Aligned],
    orders: list[int],
    alpha: float,
) -> pd.DataFrame:
    z = np.array([test.z for test in tests], float)
    log_p = log_ndtr(-z)
    # Bonferroni's factor must not be applied to a p-value that has underflowed to 0.
    adjusted = holm(np.maximum(np.exp(log_p), 1e-300))
    padded = [[*model.snps, *[None] * max(orders)] for model in frozen]
    by_place = {place + 1: [row[place] for row in padded] for place in range(max(orders))}
    effects = np.reshape([test.effect for test in tests], (-1, 3)).T
    return pd.DataFrame(
        {
            "rank": np.array([model.rank for model in frozen], int),
            **{f"snp{place}": [snp and snp.id for snp in row] for place, row in by_place.items()},
            "statistic": z,
            "p_adjusted": adjusted,
            "verdict": np.select([adjusted <= alpha, adjusted > alpha], VERDICTS[:2], VERDICTS[2]).tolist(),
            "model": [model.labels for model in frozen],
            "n": np.array([sum(test.sizes) for test in tests], int),
            **({"order": [len(model.snps) for model in frozen]} if len(orders) > 1 else {}),
            "minus_log10_p": np.abs(log_p) / np.log(10),
            **dict(zip(("effect", "effect_low", "effect_high"), effects, strict=True)),
            "discovery_verdict": [model.verdict for model in frozen],
            **{f"alignment{place}": [snp and snps[snp].status for snp in row] for place, row in by_place.items()},
            "note": [
                _note(model, test, [snps[snp] for snp in model.snps]) for model, test in zip(frozen, tests, strict=True)
            ],
        }
    )


def _summary(
    prefix: str | None,
    discovery: ResultTables,
    study: Study,
    options: ReplicateOptions,
    models: pd.DataFrame,
    snps: dict[Discovered, Aligned],
    groups: Groups,
    notes: list[str],
) -> dict[str, Any]:
    first = discovery.summary
    statuses = sorted({snp.status for snp in snps.values()})
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "discovery": {"prefix": prefix, **{key: first[key] for key in ("method", "samples", "fingerprints")}},
        "options": recorded(options),
        "trait": {"name": study.trait.name, "kind": study.trait.kind, "coding": study.trait.coding},
        "covariates": [str(name) for name in study.covariates],
        "samples": study.genotypes.n_samples,
        "dropped_samples": study.dropped["samples"],
        "grouping": groups.name,
        "null_hypothesis": first["null_hypothesis"],
        "effect_measure": effect_measure(study.trait, first.get("null_model", {}).get("scale")),
        "alpha": options.alpha,
        "verdicts": {verdict: int(np.sum(models["verdict"] == verdict)) for verdict in VERDICTS},
        "alignment": {status: [snp.id for snp in snps if snps[snp].status == status] for status in statuses},
        "notes": notes,
        "fingerprints": study.fingerprints,
    }
