"""The Python API for tests: `check`, `kernel_test` and their kin."""
