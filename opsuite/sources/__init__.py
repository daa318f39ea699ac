"""Where an engine's cases come from. Each command is one of these."""
