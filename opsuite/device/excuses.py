"""Why a case cannot be run here at all."""

import os
from platform import machine

import jax

from opsuite.cases.case import Case
from opsuite.cases.compiled import devices_needed
from opsuite.cases.compiler_settings import DEFAULT, CompilerSetting
from opsuite.cases.limits import is_large, over_limit, restores_a_size
from opsuite.device import autotuner
from opsuite.program.dtypes import DTYPES
from opsuite.protocol.requests import Check
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.subjects.refusals import COMPLETE_SINCE

# The elements and the work of a kernel's example arguments on which one call takes a few seconds.
_EXAMPLE_ON_A_CPU = 1 << 27, 1 << 36


def excuse_for(request: Check, settings: Settings, platform: str) -> Outcome | None:
    case = request.case
    if reason := over_limit(case, settings.max_elements, settings.max_work):
        return Outcome("skipped", reason)
    is_example_on_a_cpu = platform == "cpu" and restores_a_size(case) and not settings.lower_only
    if is_example_on_a_cpu and (reason := over_limit(case, *settings.limits_or(*_EXAMPLE_ON_A_CPU))):
        return Outcome("skipped", f"too large for a CPU: {reason}")
    if case.context.compiler_setting != DEFAULT and not _obeys(case.context.compiler, settings, platform):
        return Outcome.without_setting(case.context.compiler_setting)
    devices = max(devices_needed(case.plan), request.devices)
    if devices > jax.local_device_count():
        return Outcome("skipped", f"needs {devices} devices")
    if path := _absent_function(case):
        return Outcome("skipped", f"jax {jax.__version__} has no jax.{path}")
    if jax.__version_info__ < case.geometry.since:
        return Outcome("skipped", f"jax {jax.__version__} has no such call")
    for dtype in case.plan.dtypes:
        if dtype != "bool" and not hasattr(jax.numpy, dtype):
            return Outcome("unsupported", f"this JAX has no {dtype}")
    return lack_of_memory(case, settings) if is_large(case) else None


def lack_of_memory(case: Case, settings: Settings, scratch: int = 0) -> Outcome | None:
    """For the inputs and results of a large case, and `scratch` bytes more. The inputs are made on one device."""
    if settings.lower_only:
        return None
    program = case.plan.reference
    types = [*(spec.type for spec in program.inputs.values()), *(node.type for node in program.outputs)]
    needed = scratch + sum(type.size * DTYPES[type.dtype].numpy.itemsize for type in types)
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        has = settings.memory_limit * 1e9
        whose = "a worker may use (--max-memory)"
    else:
        has = (device.memory_stats() or {}).get("bytes_limit", needed)
        whose = "the device has"
    if needed <= has:
        return None
    return Outcome("skipped", f"it needs {needed / 1e9:.3g} GB, more than the {has / 1e9:.3g} GB that {whose}")


def _obeys(setting: CompilerSetting, settings: Settings, platform: str) -> bool:
    """XLA accepts another platform's options, and another processor's instruction sets, and ignores them."""
    if platform not in setting.shares or settings.lower_only:
        return False
    if setting.lists_candidates and not autotuner.log_option():
        return False
    return not setting.flags or (setting.flags in os.environ.get("XLA_FLAGS", "").split() and machine() == "x86_64")


def _absent_function(case: Case) -> str | None:
    if jax.__version_info__ >= COMPLETE_SINCE:
        return None
    for path in case.geometry.operator.calls:
        owner = jax
        for name in path.split("."):
            owner = getattr(owner, name, None)
        if not owner:
            return path
    return None
