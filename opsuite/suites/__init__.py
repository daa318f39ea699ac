"""The absltest suites that ship with opsuite."""
