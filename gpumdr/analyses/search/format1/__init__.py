"""The first `ants` and `cuckoo`, which only runs stored in format 1 use.

Such a run's permutations must all come from the search that scanned its trait, so nothing here may change.
"""
