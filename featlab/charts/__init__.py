"""Renders arrays as lines of Rich text. Independent of Textual and of experiments."""
