"""`lax.dot_general`."""
