"""Looks at every element of a large result, for far less than the reference would cost.

Screening gives no verdict. It names a suspect, which the ordinary bounds then judge, so it cannot raise a false alarm.
"""

import numpy as np

from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.screening.base import ResultStream, Screened
from opsuite.oracle.screening.checksum import by_checksum
from opsuite.oracle.screening.means import by_means
from opsuite.oracle.screening.table import by_table
from opsuite.oracle.views import Views


def screened(fills: Fills, fill: Fill, position: int, result: ResultStream) -> Screened | None:
    """None where this result cannot be screened on this fill."""
    node = fills.program.outputs[position]
    views = Views(fills, fill)
    with np.errstate(all="ignore"):
        if view := views.of(node):
            return by_table(view, result)
        if fill.name == "exact" and not fill.evaluation.results[position].doubtful:
            return by_checksum(views, node, result, fills.may_use_transforms)
        return by_means(views, node, result)
