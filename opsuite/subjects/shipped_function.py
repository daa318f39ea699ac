"""A function and its arguments on their way from a test to a worker, with JAX's settings and their shardings."""

import dataclasses
import marshal
import types
from collections.abc import Callable
from typing import Any

import jax

from opsuite.errors import InputError

JITTED: Any = type(jax.jit(abs))
_SETTINGS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_use_shardy_partitioner",
    "jax_threefry_partitionable",
)


@dataclasses.dataclass
class ShippedFunction:
    settings: Any
    """It comes first, so that it holds while the arrays are unpickled."""
    function: Callable[..., Any]
    args: tuple[Any, ...]
    scope: Any

    @classmethod
    def here(cls, function: Callable[..., Any], args: tuple[Any, ...]) -> "ShippedFunction":
        settings = {name: getattr(jax.config, name) for name in _SETTINGS if hasattr(jax.config, name)}
        mesh = getattr(jax.sharding, "get_mesh", lambda: None)()
        return cls(
            _Call(_configure, settings), function, args, _Call(_set_mesh, mesh if mesh and not mesh.empty else None)
        )


class _Call:
    """Unpickling it makes the call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any):
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def reduced(value: Any) -> Any:
    """How to pickle what JAX cannot: a device, the sharding of an array, and what a jitted function needs to lower."""
    if isinstance(value, JITTED):
        make, arguments, state, *_ = value.__reduce_ex__(2)
        return make, arguments, (state, vars(value)), None, None, _restore
    if isinstance(value, types.CodeType):  # cloudpickle would drop the name of its file, which a finding starts with.
        return marshal.loads, (marshal.dumps(value),)
    if isinstance(value, jax.Device):
        return _device, (jax.devices(value.platform).index(value),)
    if isinstance(value, jax.Array) and len(value.sharding.device_set) > 1:
        return _placed, (jax.device_put(value, min(value.sharding.device_set, key=lambda d: d.id)), value.sharding)
    return NotImplemented


def _restore(jitted: Any, parts: tuple[Any, dict[str, Any]]) -> None:
    state, attributes = parts
    jitted.__setstate__(state)
    vars(jitted).update(attributes)


def _configure(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)


def _set_mesh(mesh: Any) -> None:
    if mesh:
        jax.set_mesh(mesh)


def _device(index: int) -> Any:
    if index >= jax.local_device_count():
        raise InputError(f"the function needs {index + 1} devices, and the backend has {jax.local_device_count()}")
    return jax.local_devices()[index]


def _placed(array: Any, sharding: Any) -> Any:
    return jax.device_put(array, sharding)
