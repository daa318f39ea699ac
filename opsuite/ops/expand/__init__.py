"""`lax.broadcast_in_dim`."""
