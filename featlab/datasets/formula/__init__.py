"""Synthetic tasks that users define with formulas."""
