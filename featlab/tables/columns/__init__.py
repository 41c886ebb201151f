"""Converts raw columns to typed ones, by inferring their formats or by applying known ones."""
