"""Places: flat indices into an array, in row-major order. They name elements of an array that nobody holds."""

import math
from collections.abc import Sequence

import numpy as np

from opsuite.program.types import Shape

NOWHERE = -1
"""The place of an element that does not come from the array, such as padding."""


def strides_of(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def coordinates_of(places: np.ndarray, shape: Shape) -> list[np.ndarray]:
    """For each axis, an array like `places`."""
    return [places // stride % size for stride, size in zip(strides_of(shape), shape)]


def places_of(coordinates: Sequence[np.ndarray | int], shape: Shape) -> np.ndarray:
    """The coordinates broadcast against each other."""
    places = np.zeros((), np.int64)
    for coordinate, stride in zip(coordinates, strides_of(shape), strict=True):
        places = places + coordinate * stride
    return np.asarray(places)


def places_within(coordinates: Sequence[np.ndarray], shape: Shape) -> np.ndarray:
    """The same, and `NOWHERE` for coordinates outside the array."""
    inside = np.ones((), bool)
    for coordinate, size in zip(coordinates, shape):
        inside = inside & (coordinate >= 0) & (coordinate < size)
    return np.where(inside, places_of(coordinates, shape), NOWHERE)


def starts_of(places: np.ndarray, result: Shape, operand: Shape, dropped: Sequence[int]) -> np.ndarray:
    """Where the result is the operand without some axes: the operand's places at the start of those axes."""
    kept = iter(coordinates_of(places, result))
    coordinates = [0 if axis in dropped else next(kept) for axis in range(len(operand))]
    return np.broadcast_to(places_of(coordinates, operand), places.shape)
