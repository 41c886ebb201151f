"""A run as a matplotlib figure. The explorer draws the same series."""
