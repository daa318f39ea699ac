"""What a pass says of a user's own values leaves nothing out."""

import json

import numpy as np
import pytest

from opsuite.oracle.compare import Comparison
from opsuite.oracle.tightness import INFINITELY_FAR, Gauge
from opsuite.program import records


def comparison(actual, expected, bound):
    actual = np.array(actual, float)
    return Comparison("pass", actual, np.array(expected, float), np.full(actual.shape, bound), actual != actual)


@pytest.mark.parametrize(
    ("actual", "expected", "deviation"),
    [
        ([1, 3], [1, 4], 0.25),
        ([1, np.nan], [1, 4], INFINITELY_FAR),
        ([1, np.inf], [1, 4], INFINITELY_FAR),
        ([1, 4], [1, np.nan], INFINITELY_FAR),
        ([0, 1e-9], [0, 0], INFINITELY_FAR),
        ([0, 0], [0, 0], 0),
        ([np.nan, np.inf, 1], [np.nan, np.inf, 2], 0.5),
        ([], [], 0),
    ],
)
def test_the_deviation_counts_every_element(actual, expected, deviation):
    gauge = Gauge()
    gauge.add(0, comparison(actual, expected, np.inf), "given")
    gauge.add(0, comparison(expected, expected, np.inf), "given")  # A second call that is right hides nothing.
    tightness = gauge.tightness((), evaluated=True)
    assert tightness.deviation == deviation
    json.dumps(records.encode(tightness), allow_nan=False)


def test_tight_bounds_on_other_data_do_not_count_for_the_given_values():
    gauge = Gauge()
    for position, bound in enumerate((1e-6, 5.0, np.inf)):
        gauge.add(position, comparison([1, 2], [1, 2], 0.0), "exact")
        assert position not in gauge.tightness((), evaluated=True).loose_on_given
        gauge.add(position, comparison([1, 2], [1, 2], bound), "given")
    assert gauge.tightness((), evaluated=True).loose_on_given == (1, 2)
