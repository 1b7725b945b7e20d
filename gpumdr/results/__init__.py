"""A scan's three tables, and their files."""
