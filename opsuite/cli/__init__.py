"""The `opsuite` command."""
