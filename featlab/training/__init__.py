"""What decides a net's result, and that result. NumPy only."""
