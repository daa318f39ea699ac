"""Compilers that take StableHLO without PJRT, as targets."""

from pathlib import Path

SHIPPED = {"iree": Path(__file__).with_name("iree.py")}
"""The file behind each name that `--target` knows."""
