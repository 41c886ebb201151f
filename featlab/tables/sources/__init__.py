"""Loads files and in-memory data into a `Grid` of columns that have no kind yet."""
