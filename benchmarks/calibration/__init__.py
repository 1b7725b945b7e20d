"""The studies behind `python -m benchmarks.calibrate`."""
