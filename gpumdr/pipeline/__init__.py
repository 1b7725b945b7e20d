"""The stages of a scan, in order: read, fit, scan, correct, confirm and write. Start at `scan.py`."""
