import random

import pytest
from core_tools import drawn

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.cases.limits import over_limit
from opsuite.formats.scale_down import scale_down
from opsuite.ops import OPERATORS
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.tiled_expand.geometry import TiledExpand
from opsuite.program import edits
from opsuite.steps.window import Window

LIMITS = 2**20, 2**26


def test_convolutions_keep_all_but_their_sizes():
    draw = random.Random(6).randint
    for _ in range(25):
        windows = tuple(
            Window(size=draw(100, 999), kernel=draw(1, 7), stride=draw(1, 3), low=draw(0, 3), high=draw(-1, 3))
            for _ in range(2)
        )
        sizes = {name: draw(64, 999) for name in ("batch", "in_features", "out_features")}
        conv = Conv(**sizes, feature_groups=draw(1, 4), windows=windows)
        case = Case(conv, "bf16", context=Context(transforms=(Transform("grad"),)), label="layer")
        small = scale_down(case, *LIMITS)
        assert not over_limit(small, *LIMITS) and 0 not in small.geometry.out_shape
        assert edits.resized(small.geometry, lambda _: 9) == edits.resized(conv, lambda _: 9)
        assert (small.dtype, small.context) == (case.dtype, case.context)
        assert all((old - new) % 4 == 0 for old, new in zip(edits.sizes(conv), edits.sizes(small.geometry)))
        for old, new in zip(windows, small.geometry.windows):
            assert (new.kernel, new.size % new.stride) == (old.kernel, old.size % old.stride)
        assert small.label == f"layer (scaled down from {conv.describe()})"


def test_the_widest_tile_that_fits_is_kept():
    case = Case(Dot(lhs_free=(4097,), contracting=(8192,), rhs_free=(5000,)))
    assert [size % 128 for size in edits.sizes(scale_down(case, *LIMITS).geometry)] == [1, 0, 8]
    assert edits.sizes(scale_down(case, 2**20, 17 * 16 * 24 + 999).geometry) == [17, 16, 24]


@pytest.mark.parametrize(
    "geometry",
    [
        Expand(shape=(3000, 7, 5001), dimensions=(0, 2), stretched=(0,)),
        TiledExpand.of((1, 9001), (7000, 9001), (2048, 4096), (512, 512)),
        OPERATORS["gemm"].geometry(m=9000, n=4097, k=8192, beta=1.0),
    ],
)
def test_other_operators(geometry):
    small = scale_down(Case(geometry), *LIMITS)
    assert not over_limit(small, *LIMITS)
    assert all((old - new) % 128 == 0 for old, new in zip(edits.sizes(geometry), edits.sizes(small.geometry)))


@pytest.mark.parametrize("conv", [Conv(batch=100), Conv(batch=100, feature_groups=2**21)])
def test_a_case_that_fits_or_never_can_is_left_alone(conv):
    case = Case(conv)
    assert scale_down(case, *LIMITS) is case


def test_a_graph_comes_to_fit_or_stays_as_it_is():
    limits = 64, 2000
    large = [case for case in drawn(120, ops=["graph"]) if over_limit(case, *limits)]
    pairs = [(case, scale_down(case, *limits)) for case in large]
    assert all(small is case or not over_limit(small, *limits) for case, small in pairs)
    assert sum(small is not case for case, small in pairs) > 0.7 * len(large) > 10
