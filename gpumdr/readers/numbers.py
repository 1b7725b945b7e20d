"""Files of bare numbers: relationship matrices and penetrance tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.readers.columns import to_number
from gpumdr.readers.text import read_lines

_TO_SPACES = str.maketrans(',;"', "   ")


def read_numbers(path: Path, advice: str) -> Iterator[Floats]:
    """The numbers of each line that has any. `#` starts a comment, but not in a spreadsheet's `#DIV/0!`."""
    for number, line in read_lines(path):
        if "#" in line:
            line = re.sub(r"#(?!DIV/0!|N/A|VALUE!|REF!|NUM!).*", "", line)
        # Between tabs or semicolons, a comma can only be a decimal one.
        if "." not in line and ("\t" in line.strip() or ";" in line):
            line = line.replace(",", ".")
        words = line.translate(_TO_SPACES).split()
        try:
            values = np.array(words, float)
        except ValueError:
            values = np.array([to_number(word) for word in words])
        for place in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"{path} line {number}: {words[place][:60]!r} is not a finite number. {advice}")
        if words:
            yield values
