import os
import sys

import hypothesis
import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_options_from_outside(monkeypatch):
    for name in [*os.environ]:
        if name.startswith("OPSUITE_") or name == "TEST_UNDECLARED_OUTPUTS_DIR":
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True, scope="module")
def _no_checker_is_left():
    """Which file a process runs next depends on timing, so none may leave its workers or its totals behind."""
    yield
    if checkers := sys.modules.get("opsuite.testing.checkers"):
        checkers.close()
