"""`gpumdr.TraitResults` and `gpumdr.load_traits`."""

from __future__ import annotations

from pathlib import Path

from gpumdr.api.results import Result
from gpumdr.api.spelling import verb
from gpumdr.results import traits
from gpumdr.results.traits import TraitTables


class TraitResults(TraitTables):
    """A scan of several traits: their summary `table`, and each one's `Result`, as in `results["height"]`."""

    def __getitem__(self, trait: str) -> Result:
        return Result.of(self.results[trait])

    def __repr__(self) -> str:
        return f"<gpumdr.TraitResults: {len(self.results):,} traits; see .table, or index by a trait's name>"

    def _repr_html_(self) -> str:
        return self.table.to_html(index=False)


@verb()
def load_traits(prefix: str | Path) -> TraitResults:
    """Read a scan of several traits by its prefix."""
    return TraitResults(**vars(traits.load_traits(str(Path(prefix).expanduser()).removesuffix(traits.SUFFIX))))
