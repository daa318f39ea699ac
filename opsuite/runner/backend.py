"""Starts JAX on the backend that was asked for, and on no other."""

import importlib.metadata
import importlib.util
import os
import platform
import re
from typing import Any

import jax

from opsuite.errors import CannotRun
from opsuite.runner.settings import Settings

_INSTALL = {
    "gpu": 'Install a GPU build of JAX, such as: pip install "jax[cuda13]"',
    "tpu": 'On a TPU host, install: pip install "jax[tpu]". Without one, --lower-only checks the lowering alone.',
}
_BUSY = re.compile(r"(?i)\bbusy\b|in use|\block(ed|file)?\b|out.of.memory|UNAVAILABLE|DEADLINE_EXCEEDED")


class Busy(CannotRun):
    """Another process holds the device, so that a later attempt may succeed."""


def _plugins() -> dict[str, str]:
    named = ((d.name or "", d) for d in importlib.metadata.distributions())
    return {name: d.version for name, d in named if re.match(r"jax[-_].*(plugin|pjrt|metal)|libtpu", name)}


def start(settings: Settings, lane: int) -> None:
    name = "cpu" if settings.lower_only else settings.backend
    advice = _INSTALL.get(name, f"Install the PJRT plugin that provides {name!r}.")
    if name == "tpu" and not (importlib.util.find_spec("libtpu") or "TPU_LIBRARY_PATH" in os.environ):
        raise CannotRun(f"there is no tpu backend: libtpu is not installed. {advice}")
    chosen = ("rocm" if any("rocm" in plugin for plugin in _plugins()) else "cuda") if name == "gpu" else name
    jax.config.update("jax_platforms", "cpu" if name == "cpu" else f"{chosen},cpu")
    try:
        devices = jax.devices()
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        if _BUSY.search(reason):
            raise Busy(f"the {name} device is busy: {reason}") from None
        raise CannotRun(f"there is no {name} backend: {reason} {advice}") from None
    if name != "cpu" and devices[0].platform == "cpu":
        raise CannotRun(f"there is no {name} device. {advice}")
    if name != "cpu":
        jax.config.update("jax_default_device", devices[lane % len(devices)])


def environment(settings: Settings) -> dict[str, Any]:
    """What a sighting records."""
    import jaxlib
    import numpy

    device = jax.devices()[0]
    return {
        "backend": settings.backend_label,
        "platform": device.platform,
        "device": _processor() if device.platform == "cpu" else device.device_kind,
        "devices": jax.device_count(),
        "target": settings.target_label,
        "versions": {
            "jax": jax.__version__,
            "jaxlib": jaxlib.__version__,
            **({} if device.platform == "cpu" else _plugins()),
            "numpy": numpy.__version__,
            "python": platform.python_version(),
        },
        "xla_flags": os.environ.get("OPSUITE_USER_XLA_FLAGS", os.environ.get("XLA_FLAGS", "")),
        "jax_config": {
            name: value
            for name, value in os.environ.items()
            if name.startswith("JAX_")
            and name not in ("JAX_PLATFORMS", "JAX_ENABLE_COMPILATION_CACHE", "JAX_TRACEBACK_FILTERING")
        },
        "default_precision": jax.config.jax_default_matmul_precision,
        "fast_compile": settings.fast_compile,
    }


def _processor() -> str:
    try:
        with open("/proc/cpuinfo") as info:
            model = next((line.partition(":")[2].strip() for line in info if line.startswith("model name")), "")
    except OSError:
        model = platform.processor()
    return f"{model} ({platform.machine()})".strip()
