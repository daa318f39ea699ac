"""Cases as test vectors that need neither Python nor opsuite."""
