"""Fitting lanes to the resources of the nodes."""

import math
from collections.abc import Mapping, Sequence

from opsuite.errors import CannotRun
from opsuite.protocol.settings import Settings

_LANES_PER_GPU = 4


def plan_lanes(settings: Settings, nodes: Sequence[Mapping[str, float]]) -> tuple[int, dict[str, float]]:
    """How many lanes to run on nodes with these resources, and what each asks for."""
    device = "CPU" if settings.lower_only else settings.kind.upper()
    able = [(int(n["CPU"]), int(n[device])) for n in nodes if n.get("CPU", 0) >= 1 and n.get(device, 0) >= 1]
    if not able:
        needs = "a CPU" if device == "CPU" else f"both a CPU and the resource {device}"
        raise CannotRun(f"no node of the Ray cluster has {needs}")
    resources: dict[str, float] = {"CPU": 1}
    if device == "CPU":
        room = 1 if settings.is_exclusive else sum(cpus for cpus, _ in able)
    elif device == "TPU":  # All chips of a host, so that there is something to shard over.
        resources[device] = chips = min(devices for _, devices in able)
        room = sum(min(cpus, devices // chips) for cpus, devices in able)
    else:
        sharing = math.ceil(settings.workers / sum(n for _, n in able)) if settings.workers else _LANES_PER_GPU
        sharing = 1 if settings.is_exclusive else min(sharing, max(math.ceil(cpus / n) for cpus, n in able))
        resources[device] = 10_000 // sharing / 10_000  # Ray counts in these steps.
        room = sum(min(cpus, devices * sharing) for cpus, devices in able)
    return min(room, settings.workers or room), resources
