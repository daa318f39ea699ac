"""What a pass says of a user's own values leaves nothing out."""

import numpy as np
import pytest

from opsuite.oracle.compare import Comparison
from opsuite.oracle.tightness import INFINITELY_FAR, deviation


def comparison(actual, expected, bound):
    actual = np.array(actual, float)
    return Comparison("pass", actual, np.array(expected, float), np.full(actual.shape, bound), actual != actual)


@pytest.mark.parametrize(
    ("actual", "expected", "share"),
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
def test_the_deviation_counts_every_element(actual, expected, share):
    assert deviation(comparison(actual, expected, np.inf)) == share
