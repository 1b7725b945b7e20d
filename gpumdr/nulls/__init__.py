"""Null models: what is fitted to the trait before the scan, and how to resample under it. Start at `model.py`."""
