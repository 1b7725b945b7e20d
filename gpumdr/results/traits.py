"""The results of several traits, and the table that sums them up."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.atomic import replacing
from gpumdr.results import files
from gpumdr.results.tables import ResultTables
from gpumdr.results.tsv import write_tsv

SUFFIX = ".traits.tsv"


@dataclass(frozen=True, eq=False)
class TraitTables:
    table: pd.DataFrame
    """A row for each trait."""
    results: dict[str, ResultTables]
    """By trait."""

    @classmethod
    def of(cls, results: dict[str, ResultTables]) -> TraitTables:
        return cls(pd.DataFrame([_row(name, result, len(results)) for name, result in results.items()]), results)


def trait_prefix(prefix: str | Path, trait: str) -> Path:
    """A trait's name comes from a user's file, and must not lead to another folder."""
    return Path(f"{prefix}." + re.sub(r"[^\w.+-]", "_", trait))


def _row(trait: str, result: ResultTables, n_traits: int) -> dict[str, Any]:
    """Bonferroni's correction across traits holds however they are correlated, and whichever samples each has."""
    summary, models = result.summary, result.models
    across = np.minimum(models["p_adjusted"] * n_traits, 1)
    significant = (models["verdict"] == "significant").to_numpy(bool)
    best = np.lexsort((models["p_adjusted"].to_numpy(float), ~significant))[0]
    model = models.iloc[best]
    return {
        "trait": trait,
        "kind": summary["trait"]["kind"],
        "samples": summary["samples"],
        "snps": summary["snps"],
        **model.filter(regex=r"^snp\d$").fillna("NA"),
        **model[["statistic", "p_adjusted"]],
        "p_across_traits": across.iloc[best],
        "verdict": model["verdict"],
        "significant": int(significant.sum()),
        "significant_across_traits": int(np.sum(significant & (across <= summary["alpha"] * (1 + 1e-9)))),
    }


def save_table(traits: TraitTables, prefix: str | Path) -> None:
    with replacing(Path(f"{prefix}{SUFFIX}")) as (draft,):
        write_tsv(traits.table, draft)


def traits_prefix(name: str | Path) -> str | None:
    """The prefix, if the name stands for a scan of several traits."""
    name = str(Path(name).expanduser())
    prefix = name.removesuffix(SUFFIX)
    return prefix if Path(f"{prefix}{SUFFIX}").is_file() and not Path(f"{name}.json").exists() else None


def load_traits(prefix: str) -> TraitTables:
    table = files.read_extra(Path(f"{prefix}{SUFFIX}"))
    return TraitTables(table, {trait: files.load(trait_prefix(prefix, trait)) for trait in table["trait"]})
