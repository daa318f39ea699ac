"""Runs cases in worker processes."""
