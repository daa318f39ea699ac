import numpy as np
import pytest
from depthwise_reference import depthwise
from vendor_tools import drawn, inputs, lowered

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.datasets.acl_depthwise import layer
from opsuite.errors import CaseError
from opsuite.ops.depthwise.geometry import Depthwise
from opsuite.oracle.data import Recipe
from opsuite.steps.window import Window


def test_reference_on_a_worked_example():
    # The second window overhangs by one. Outputs 0 and 1 read channel 0, and outputs 2 and 3 channel 1.
    geometry = Depthwise(channels=2, multiplier=2, x=Window(size=3, kernel=2, stride=2), rounding="CEIL")
    x, w = np.array([1, 2, 3, 10, 20, 30]).reshape(1, 2, 1, 3), np.array([1, 1, 1, -1] * 2).reshape(4, 1, 2)
    result = depthwise(x, w, np.array([0, 0, 0, 100]), **geometry.arguments())
    assert result[0, :, 0].tolist() == [[3, 3], [-1, 3], [30, 30], [90, 130]]


def test_lowering_equals_the_reference():
    for case in [*drawn("depthwise"), *DATASETS["acl-depthwise-small"].cases(["quick"])]:
        x, w, *bias = arrays = inputs(case, Recipe(1, 1, 3))
        expected = depthwise(x, w, bias[0] if bias else None, **case.geometry.arguments())
        np.testing.assert_array_equal(lowered(case, arrays), expected, repr(case))


def test_all_71_rows_have_their_stated_output():
    datasets = [dataset for name, dataset in DATASETS.items() if name.startswith("acl-depthwise")]
    rows = {case.label.split(":")[0]: case for dataset in datasets for case in dataset}
    assert (len(datasets), len(rows)) == (10, 71)
    assert [name for name, case in rows.items() if case.features.get("ceil_overhang")] == [
        "SmallDepthwiseConvolutionLayerDataset@5"
    ]
    assert rows["LargeDepthwiseConvolutionLayerDataset@14"].features["padding_exceeds_kernel"]
    with pytest.raises(CaseError, match="another output size"):
        layer("7,7,1,1 1,1 1,1 0,0,0,0 FLOOR 1,1 7,6")


def test_in_place_rows_donate_an_input_of_the_type_of_the_result():
    for case in DATASETS["acl-depthwise-in-place"]:
        assert case.context.donate and case.plan.sources[0].type == case.plan.forward.output.type


@pytest.mark.parametrize("x", [Window(kernel=2), Window(size=3, low=-1), Window(size=2, input_dilation=2)])
def test_invalid_windows_are_refused(x):
    with pytest.raises(CaseError):
        Case(Depthwise(x=x))
