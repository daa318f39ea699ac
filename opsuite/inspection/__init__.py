"""Judges a user's program on its own values: each operation on the device's inputs, and the results by their noise."""
