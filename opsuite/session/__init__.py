"""One run of many cases: their source, the lanes that run them and what came of it."""
