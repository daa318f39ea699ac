import numpy as np
import pytest
from jax import lax
from judging import Here
from vendor_tools import drawn, inputs, lowered

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.ops.tiled_expand.geometry import TiledExpand
from opsuite.oracle.data import Recipe


def view_by_view(geometry, x, out):
    """pypto's loop, with each view cut to its valid extent."""
    result = out.copy()
    for block in np.ndindex(*(axis.views for axis in geometry.axes)):
        written = [slice(j * a.view, min((j + 1) * a.view, a.size)) for j, a in zip(block, geometry.axes)]
        result[tuple(written)] = x[tuple(slice(0, 1) if a.expanded else s for a, s in zip(geometry.axes, written))]
    return result


def test_every_output_element_is_written_and_nothing_beside_it():
    for case in drawn("tiled_expand", 150):
        geometry = case.geometry
        floats = Case(geometry)
        x, out = inputs(floats, Recipe(1, 1, 1000, poisoned=True))
        result = lowered(floats, [x, out])
        np.testing.assert_array_equal(result, view_by_view(geometry, x, out))
        assert np.count_nonzero(~np.isnan(result)) == np.prod(geometry.shape)
        assert all(room > size for room, size in zip(result.shape, geometry.shape))


def test_each_tile_goes_through_the_broadcast_of_the_target():
    seen = set()

    def broadcast_in_dim(x, shape, dimensions):
        seen.add((x.shape, shape))
        return lax.broadcast_in_dim(x, shape, dimensions)

    judge = Here(broadcast_in_dim=broadcast_in_dim)
    assert judge.judge(Case(TiledExpand.of((7, 1), (7, 9), (5, 4), (3, 8)))).verdict == "pass"
    assert seen == {((3, 1), (3, 4))}


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(1,), (4,), (2,), (2,)], "2 to 4 axes"),
        ([(2, 3), (4, 3), (2, 2), (2, 2)], "cannot expand"),
        ([(1, 3), (4, 3), (2,), (2, 2)], "one rank"),
        ([(1, 3), (4, 3), (0, 2), (2, 2)], "view=0"),
        ([(1, 0), (4, 0), (2, 2), (2, 2)], "size=0"),
    ],
)
def test_invalid_shapes_are_refused(shapes, message):
    with pytest.raises(CaseError, match=message):
        TiledExpand.of(*shapes)
