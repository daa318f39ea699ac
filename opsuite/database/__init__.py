"""Findings on disk, and the catalogue of known faults."""
