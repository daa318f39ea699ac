"""Fills, error bounds and comparison. Nothing here imports JAX."""
