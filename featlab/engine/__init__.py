"""Trains nets under jit. The only package that imports JAX, and only workers import it."""
