"""Paired comparisons of arms: configuration, planning, storage and results."""
