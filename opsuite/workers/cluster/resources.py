"""Fitting lanes to the resources of the nodes.

Each lane asks for one CPU and for its device: a quarter of a `GPU` by default, all `TPU` chips of a host, or one unit
of a resource that is named as the plugin's platform in capitals.
"""

import math
from collections.abc import Mapping, Sequence

from opsuite.errors import CannotRun
from opsuite.protocol.settings import Settings

_LANES_PER_GPU = 4
# How so many TPU chips lie on one host.
_CHIP_BOUNDS = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1", 8: "2,4,1"}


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


def device_variables(resources: Mapping[str, float]) -> dict[str, str]:
    """With these a lane's TPU chips are a slice of their own.

    Ray leaves an actor that takes all chips of a host as one process of the pod slice, and libtpu would wait for the
    other hosts. The bounds have two spellings: Ray sets one for part of a host, and the other for part of a slice.
    """
    if "TPU" not in resources:
        return {}
    variables = {
        "TPU_HOST_BOUNDS": "1,1,1",
        "TPU_PROCESS_BOUNDS": "1,1,1",
        "TPU_WORKER_ID": "0",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_PROCESS_ADDRESSES": "localhost:8471",
        "TPU_PROCESS_PORT": "8471",
    }
    if bounds := _CHIP_BOUNDS.get(int(resources["TPU"])):
        variables.update(TPU_CHIPS_PER_HOST_BOUNDS=bounds, TPU_CHIPS_PER_PROCESS_BOUNDS=bounds)
    return variables
