"""Starts JAX on the backend that was asked for, and on no other."""

import importlib.metadata
import importlib.util
import os
import platform
import re
from collections.abc import Sequence

import jax
import jaxlib
import numpy as np

from opsuite.device import variables
from opsuite.errors import CannotRun
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.program.assumptions import hardware_of
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.settings import GPUS, Settings, kind_of
from opsuite.protocol.target import Target, label_of
from opsuite.results.environment import Environment, Info
from opsuite.subjects.base import Subject

_INSTALL = {
    "gpu": 'Install a GPU build of JAX, such as: pip install "jax[cuda13]"',
    "tpu": 'On a TPU host, install: pip install "jax[tpu]". Without one, --lower-only checks the lowering alone.',
}
_EXCESS_PRECISION = "xla_allow_excess_precision"
_WITHOUT_FMA = re.compile(r"--xla_cpu_max_isa=(sse4_2|avx)\b")
_BUSY = re.compile(r"(?i)\bbusy\b|in use|\block(ed|file)?\b|out.of.memory|UNAVAILABLE|DEADLINE_EXCEEDED")


class Busy(CannotRun):
    """Another process holds the device, so that a later attempt may succeed."""


def _plugins() -> dict[str, str]:
    named = ((d.name or "", d) for d in importlib.metadata.distributions())
    return {name: d.version for name, d in named if re.match(r"jax[-_].*(plugin|pjrt|metal)|libtpu", name)}


def start(settings: Settings, lane: int) -> None:
    name = "cpu" if settings.lower_only else settings.backend
    advice = _INSTALL.get("gpu" if name == "cuda" else name, f"Install the PJRT plugin that provides {name!r}.")
    if name == "tpu" and not (importlib.util.find_spec("libtpu") or "TPU_LIBRARY_PATH" in os.environ):
        raise CannotRun(f"there is no tpu backend: libtpu is not installed. {advice}")
    chosen = next((gpu for gpu in GPUS if gpu in " ".join(_plugins())), "cuda") if name == "gpu" else name
    jax.config.update("jax_platforms", "cpu" if name == "cpu" else f"{chosen},cpu")
    try:
        devices = jax.local_devices()  # In a pod, those of other hosts cannot be addressed.
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        if _BUSY.search(reason):
            raise Busy(f"the {name} device is busy: {reason}") from None
        raise CannotRun(f"there is no {name} backend: {reason} {advice}") from None
    if name != "cpu" and devices[0].platform == "cpu":
        raise CannotRun(f"there is no {name} device. {advice}")
    if name != "cpu":
        jax.config.update("jax_default_device", devices[lane % len(devices)])


def info(settings: Settings, target: Target | None, subject: Subject) -> Info:
    device = jax.local_devices()[0]
    flags = os.environ.get("OPSUITE_USER_XLA_FLAGS", os.environ.get("XLA_FLAGS", ""))
    environment = Environment(
        backend=settings.backend_label,
        platform=kind_of(device.platform),
        device=_processor() if device.platform == "cpu" else device.device_kind,
        devices=jax.local_device_count(),
        target=label_of(target),
        versions={
            "jax": jax.__version__,
            "jaxlib": jaxlib.__version__,
            **({} if device.platform == "cpu" else _plugins()),
            **({target.label: subject.version} if target and subject.version else {}),
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        xla_flags=variables.flags(flags),
        jax_config=variables.of_jax(jax.config.values),
        variables=variables.of_vendors(),
        default_precision=jax.config.jax_default_matmul_precision,
        fast_compile=settings.fast_compile,
        assume=tuple(settings.assume),
    )
    return Info(environment, subject.traits, subject.domain, subject.signature, subject.caveats)


def oracle_device(assume: Sequence[str] = (), options: CompilerOptions | None = None) -> Device:
    """What the oracle allows XLA in this process, when it compiles with these options."""
    device = jax.local_devices()[0]
    platform = kind_of(device.platform)
    flags = os.environ.get("XLA_FLAGS", "").lower()
    excess_precision = (options or {}).get(_EXCESS_PRECISION, not re.search(rf"--{_EXCESS_PRECISION}=(false|0)", flags))
    return Device(
        platform,
        jax.config.jax_default_matmul_precision,
        assume=tuple(assume),
        hardware=hardware_of(platform, device.device_kind),
        excess_precision=bool(excess_precision),
        has_fma=not (platform == "cpu" and _WITHOUT_FMA.search(flags)),
    )


def round_trips(dtype: str) -> bool:
    array = np.array([0, 1, 1]).astype(DTYPES[dtype].numpy)
    try:
        with in_64_bit_mode(True):
            back = np.asarray(jax.device_put(array))
    except Exception:
        return False
    return back.dtype == array.dtype and back.tobytes() == array.tobytes()


def _processor() -> str:
    try:
        with open("/proc/cpuinfo") as info:
            model = next((line.partition(":")[2].strip() for line in info if line.startswith("model name")), "")
    except OSError:
        model = platform.processor()
    return f"{model} ({platform.machine()})".strip()
