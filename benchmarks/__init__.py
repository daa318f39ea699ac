"""Measurements of opsuite, each beside a baseline from the same run. See `python -m benchmarks --help`."""
