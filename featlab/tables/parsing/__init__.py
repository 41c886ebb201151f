"""Parsers for the text of cells: numbers, units, dates and durations."""
