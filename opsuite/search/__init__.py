"""Chooses and mutates cases."""
