"""Searches for the best role of each column of a table."""
