"""What the ways of screening share."""

import dataclasses
from typing import Protocol

import numpy as np

from opsuite.program.places import coordinates_of, places_of
from opsuite.program.streams import Box, Stream
from opsuite.program.types import Shape


class ResultStream(Stream, Protocol):
    """In its own dtype."""

    def reshaped(self, shape: Shape) -> "ResultStream": ...


@dataclasses.dataclass(frozen=True)
class Screened:
    suspect: int | None = None
    """The place of an element that may be wrong."""
    clears_the_rest: bool = True
    """Whether all other elements are right if that one is."""


def place_in(box: Box, place: int, shape: Shape) -> int:
    """The place in the whole array of this place in the box."""
    inside = coordinates_of(np.array(place), tuple(map(len, box)))
    return int(places_of([span.start + at for span, at in zip(box, inside)], shape))
