"""`check`, the base for absltest cases, and the suites that ship with opsuite."""
