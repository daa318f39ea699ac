"""Property tests for JAX/XLA operators."""
