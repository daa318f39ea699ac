"""A user's kernel, judged against its author's own reference."""
