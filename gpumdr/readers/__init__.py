"""Users' files and arrays as they stand: genotype formats, trait files and lists. Start at `formats.py`."""
