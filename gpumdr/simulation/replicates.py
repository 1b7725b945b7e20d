"""One simulated study, in the form that each method of a power study needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gpumdr.options.simulation import FROM_FILES, SimulateOptions
from gpumdr.results.tables import ResultTables
from gpumdr.simulation.design import StudyDesign
from gpumdr.simulation.files import write_study
from gpumdr.simulation.study import SimulatedStudy, design_of, in_memory


@dataclass(frozen=True, eq=False)
class Replicate:
    design: StudyDesign
    folder: Path

    @cached_property
    def _study(self) -> SimulatedStudy:
        return in_memory(self.design)

    @cached_property
    def _prefix(self) -> Path:
        write_study(self.design, self.folder / "study")
        return self.folder / "study"

    @cached_property
    def truth(self) -> pd.DataFrame:
        return self.design.truth()

    @property
    def n_markers(self) -> int:
        """SNPs, or genes where the models act on those."""
        snps = self._study.snps
        return snps["gene"].nunique() if "gene" in snps else len(snps)

    def input_for(self, settings: dict[str, Any]) -> tuple[SimulatedStudy | Path, dict[str, Any]]:
        """What to scan, and the settings with the files that go with it."""
        if not any(settings.get(name) for name in FROM_FILES):
            return self._study, settings
        trait = self.design.options.trait
        files = {"pheno": f"{self._prefix}.pheno", "trait": trait}
        files |= {"pheno_name": "time", "event_name": "event"} if trait == "survival" else {"pheno_name": "trait"}
        if settings.get("collapse") and self.design.options.gene_size:
            files["genes"] = f"{self._prefix}.genes"
        return self._prefix, files | settings

    def by_marker(self, result: ResultTables) -> ResultTables:
        """A variant stands for its gene, unless the model has that gene already."""
        if not self.design.options.gene_size:
            return result
        genes = dict(zip(self.design.snps["id"], self.design.snps["gene"], strict=True))
        names = result.models.filter(regex=r"^snp\d$")
        places = names.map(lambda name: genes.get(name, name))
        places = places.mask(places == places.shift(axis=1), names)
        n_scanned = result.summary["snps"] + len(result.summary["factors"])
        return replace(result, models=result.models.assign(**places), summary=result.summary | {"snps": n_scanned})


@contextmanager
def replicate_study(options: SimulateOptions) -> Iterator[Replicate]:
    with TemporaryDirectory(prefix="gpumdr-") as folder:
        yield Replicate(design_of(options), Path(folder))
