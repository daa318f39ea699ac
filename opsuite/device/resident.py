"""Arrays that are too large for the host: they are made on the device, and read back in parts.

Both take compiled code, which may itself be wrong at such sizes. That is no fault of the case.
"""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opsuite.importer.tracing import in_64_bit_mode
from opsuite.oracle.sample import landmarks
from opsuite.program.sampling import looked_up
from opsuite.program.streams import Box, slices
from opsuite.program.types import Shape

# An array of up to so many bytes is copied to the host, which takes no compiled code.
COPIED_BYTES = 1 << 28
_PROBES = 4096
# Several threads read, and the 64-bit mode is that of the whole process.
_MODE = threading.Lock()


class Mishandled(Exception):
    """The device failed to make or to read an array."""


@contextlib.contextmanager
def _handling() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Mishandled(f"{type(error).__name__}: {error}") from None


@functools.partial(jax.jit, static_argnums=1)
def _repeated(table: jax.Array, shape: Shape) -> jax.Array:
    return jnp.resize(table, shape)


@jax.jit
def _taken(array: jax.Array, places: jax.Array) -> jax.Array:
    return array.ravel()[places]


@functools.partial(jax.jit, static_argnums=(1, 2))
def _sliced(array: jax.Array, shape: Shape, sizes: Shape, starts: jax.Array) -> jax.Array:
    return lax.dynamic_slice(array.reshape(shape), list(starts), sizes)


def made(table: np.ndarray, shape: Shape) -> Any:
    """The array that repeats a flat table, checked at its landmarks and at random."""
    size = int(np.prod(shape, dtype=np.int64))
    if table.size == size:
        return table.reshape(shape)
    with _handling(), in_64_bit_mode(True):
        array = _repeated(table, shape).block_until_ready()
    check(array, table, np.concatenate([landmarks(size), np.random.default_rng(0).integers(size, size=_PROBES)]))
    return array


def check(array: Any, table: np.ndarray, places: np.ndarray) -> None:
    """Raises `Mishandled` unless reading the array at these places gives what the table says."""
    places = np.ravel(places)
    if Resident(array, array.shape).at(places).tobytes() != looked_up(table, places).tobytes():
        raise Mishandled(f"an array of {array.size} elements does not hold what was written to it")


@dataclasses.dataclass(frozen=True, eq=False)
class Resident:
    array: Any
    shape: Shape
    """The one that it is read in."""

    @staticmethod
    def of(array: Any) -> "Resident":
        """Of a result, which is read many times."""
        return Resident(np.asarray(array) if array.nbytes <= COPIED_BYTES else array, array.shape)

    @property
    def needs_compiled_code(self) -> bool:
        return not (isinstance(self.array, np.ndarray) or _shares_memory(self.array))

    def reshaped(self, shape: Shape) -> "Resident":
        return Resident(self.array, shape)

    def at(self, places: np.ndarray) -> np.ndarray:
        if not self.needs_compiled_code:
            return np.asarray(self.array).flat[places]
        with _handling(), in_64_bit_mode(True):
            return np.asarray(_taken(self.array, places))

    def read(self, box: Box) -> np.ndarray:
        if not self.needs_compiled_code:
            return np.asarray(self._on_host[slices(box)])
        starts = np.array([span.start for span in box], np.int64)
        with _handling():
            with _MODE, in_64_bit_mode(True):
                piece = _sliced(self.array, self.shape, tuple(map(len, box)), starts)
            return np.asarray(piece)

    @functools.cached_property
    def _on_host(self) -> np.ndarray:
        return np.asarray(self.array).reshape(self.shape)


def _shares_memory(array: jax.Array) -> bool:
    return all(device.platform == "cpu" for device in array.devices())
