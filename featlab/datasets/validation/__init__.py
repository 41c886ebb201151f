"""Chooses how a table is validated, and builds the splitter for that scheme."""
