"""Upkeep of the catalogue of known faults. It is not part of the package."""
