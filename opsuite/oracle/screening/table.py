"""Screens a result that only moves its inputs or works on them pointwise, and so repeats as they do."""

import numpy as np

from opsuite.oracle.compare import outside
from opsuite.oracle.pinned import scale_of
from opsuite.oracle.screening.base import ResultStream, Screened, place_in
from opsuite.oracle.views import View
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import is_tight
from opsuite.program.streams import Box, for_each_piece, whole


def by_table(view: View, result: ResultStream) -> Screened | None:
    table = view.table
    if not is_tight(scale_of(table.value), table.radius).all():
        return None
    entries = np.arange(view.layout.period)
    # A backend gives the same bits for nearly every repetition, so each value is held to its bound about once.
    accepted = table.value.astype(DTYPES[table.dtype].numpy)

    def suspect_in(box: Box) -> int | None:
        actual = result.read(box).ravel()
        expected = view.layout.read(accepted, box).ravel()
        if np.array_equal(_bytes(actual), _bytes(expected)):
            return None
        differing = np.flatnonzero((_bytes(actual) != _bytes(expected)).any(1))
        own = view.layout.read(entries, box).ravel()[differing]
        wrong = outside(widen(actual[differing], table.dtype), table.moved(lambda array: array[own]))
        if wrong.any():
            return place_in(box, differing[wrong][0], result.shape)
        accepted[own] = actual[differing]
        return None

    for suspect in for_each_piece(suspect_in, whole(result.shape)):
        if suspect is not None:
            return Screened(suspect, clears_the_rest=False)
    return Screened()


def _bytes(row: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(row).view(np.uint8).reshape(row.size, -1)
