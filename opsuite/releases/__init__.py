"""JAX releases: their list, an environment for each, and the search among them."""
