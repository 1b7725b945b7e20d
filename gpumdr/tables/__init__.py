"""Contingency tables: how a trait is coded, counted and bounded, and the arithmetic that statistics share."""
