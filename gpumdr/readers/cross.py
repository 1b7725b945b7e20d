"""R/qtl's CSV: traits and markers, with the markers' chromosomes and positions in the rows under the header."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls
from gpumdr.readers.columns import as_words, to_number
from gpumdr.readers.grid import Grid, stream_of, why_not_snp
from gpumdr.readers.ids import IdColumns
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet
from gpumdr.readers.source import Source, snp_frame

BASES_PER_CENTIMORGAN = 1_000_000


class Map(NamedTuple):
    traits: list[int]
    """The columns without a chromosome. The reader puts them before the markers."""
    chromosomes: list[str]
    centimorgans: list[float] | None

    @classmethod
    def find(cls, body: list[list[str]], spellings: calls.Spellings) -> Map | None:
        """From the first rows under the header. A sample's row may have empty cells too, but holds genotypes."""
        if len(body) < 3 or all(body[0]):
            return None
        traits = [place for place, word in enumerate(body[0]) if not word]
        chromosomes, second, third = ([word for word, top in zip(row, body[0], strict=True) if top] for row in body[:3])
        half, positions = len(chromosomes) / 2, [to_number(word) for word in second]
        lettered = sum(word.isalpha() and word != "NA" for word in third) > half
        placed = not any(body[1][place] for place in traits) and not np.isnan(positions).any()
        if placed and (lettered or sum(spellings[word] == calls.INVALID for word in second) >= half):
            return cls(traits, chromosomes, positions)
        return cls(traits, chromosomes, None) if lettered and sum(map(str.isdecimal, chromosomes)) > half else None

    @property
    def n_rows(self) -> int:
        return 1 if self.centimorgans is None else 2


def to_source(grid: Grid, markers: Map, options: StudyOptions, ledger: Ledger) -> Source:
    origin, header, first = grid.origin, grid.header, len(markers.traits)
    is_marker = np.arange(len(header)) >= first
    allele1, allele0, _, valid = calls.decode(grid.codes, grid.spellings, is_marker, origin, ledger)
    strays = {header[k]: partial(why_not_snp, grid, k) for k in np.flatnonzero(is_marker & ~valid).tolist()}
    kept = np.flatnonzero(is_marker & valid)
    bases = np.rint(np.array(markers.centimorgans or [0] * len(markers.chromosomes)).clip(0) * BASES_PER_CENTIMORGAN)
    chromosomes, bases = np.array(markers.chromosomes, object)[kept - first], bases.astype(np.int64)[kept - first]
    snps = snp_frame(np.array(header, object)[kept], chromosomes, bases, allele1[kept], allele0[kept])
    placed = f" A centimorgan is taken as {BASES_PER_CENTIMORGAN:,} bases." if markers.centimorgans else ""
    ledger.notes.append(f"{origin} is read as an R/qtl cross, whose markers start at {header[first]!r}.{placed}")

    ids = IdColumns.named(header[:first], options.id_name)
    samples = Samples.of(origin, as_words(grid.side[ids.iid])) if ids else Samples.numbered(origin, len(grid.codes))
    data = {header[k]: grid.side[k] for k in range(first) if k not in (ids or ())}
    traits = [name for name in data if name.lower() not in ("sex", "pgm")]
    sheet = Sheet(
        origin, list(data), data, grid.lines, None, "table", traits[0] if len(traits) == 1 else None, header=header
    )
    return Source(origin, samples, snps, stream_of(grid.codes, kept), sheet, strays=dict(strays))
