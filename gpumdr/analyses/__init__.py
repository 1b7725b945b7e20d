"""What is done with the engine: corrections for the search, and searches that score only some combinations."""
