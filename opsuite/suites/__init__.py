"""The suites that ship with opsuite, as the modules `*_test`. The other modules are private."""
