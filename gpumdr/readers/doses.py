"""How every reader codes a call: 0, 1 or 2 copies of allele 1, in a byte."""

MISSING = 3
"""The dose, and the level, of a missing call."""
