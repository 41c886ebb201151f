"""Errors, paths, text and report formatting, which every layer may use."""
