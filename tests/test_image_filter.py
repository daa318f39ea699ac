import dataclasses
import itertools

import numpy as np
import pytest
from vendor_tools import drawn, inputs, lowered

from opsuite.cases.case import Case
from opsuite.cases.script import IMPORTS, render
from opsuite.datasets import DATASETS
from opsuite.errors import CaseError
from opsuite.ops.image_filter.geometry import FILTER_SIZES, ImageFilter
from opsuite.ops.image_filter.steps import LOADED, STORED
from opsuite.oracle.data import Recipe


def pixel_by_pixel(image, w, *, scale, border, constant, dtype):
    (planes, height, width), (down, across) = image.shape, (n // 2 for n in w.shape)
    result = np.zeros(image.shape, np.int64)
    for p, y, x in np.ndindex(planes, height, width):
        total = 0
        for i, j in np.ndindex(w.shape):
            v, u = y + i - down, x + j - across
            nearest = min(max(v, 0), height - 1), min(max(u, 0), width - 1)
            total += w[i, j] * (constant if border == "CONSTANT" and nearest != (v, u) else image[p][nearest])
        quotient = int(total / (scale or max(1, abs(w.sum()))))
        result[p, y, x] = min(max(quotient, np.iinfo(dtype).min), np.iinfo(dtype).max)
    return result[:, down : max(height - down, 0), across : max(width - across, 0)] if border == "UNDEFINED" else result


@pytest.mark.parametrize("border", ["CONSTANT", "REPLICATE", "UNDEFINED"])
def test_the_steps_equal_a_loop_over_pixels(border):
    random = np.random.default_rng(0)
    for (planes, height, width), scale, dtype in itertools.product(
        [(2, 5, 7), (1, 1, 3)], [0, 1, 77], ["uint8", "int16"]
    ):
        f = ImageFilter(
            planes=planes,
            height=height,
            width=width,
            filter_width=5 if scale else 3,
            scale=scale,
            border=border,
            constant=9,
        )
        image, w = random.integers(0, 256, (planes, height, width)), random.integers(-300, 300, (3, f.filter_width))
        expected = pixel_by_pixel(image, w, scale=scale, border=border, constant=9, dtype=dtype)
        np.testing.assert_array_equal(lowered(Case(f, "uint8", dtype), [image, w]), expected)


def test_every_way_to_run_a_filter_equals_the_plain_one():
    for case in drawn("image_filter"):
        f = case.geometry
        buffer, *w = arrays = inputs(case, Recipe(1, -128, 256, poisoned=True))
        image = buffer[:, f.origin[0] :, f.origin[1] :][:, : f.height, : f.width]
        plain = dataclasses.replace(case, geometry=dataclasses.replace(f, vectorised=False, separable=False))
        expected = lowered(plain, [image, np.outer(*w) if f.separable else w[0]])
        np.testing.assert_array_equal(lowered(case, arrays), expected, repr(case))


@pytest.mark.parametrize("arithmetic", ["int32", "float32"])
def test_jax_sums_exactly_far_past_what_float32_holds(arithmetic):
    f = ImageFilter(height=9, width=9, filter_height=9, filter_width=9, border="UNDEFINED", arithmetic=arithmetic)
    w = np.array([32767] * 40 + [-32768] * 40 + [-1], np.int16).reshape(9, 9)
    scope = {}
    exec(f"{IMPORTS}\n{render(Case(f, 'uint8', 'int16').plan).definitions}", scope)
    assert scope["run"](np.full((1, 9, 9), 255, np.uint8), w).item() == -41 * 255


@pytest.mark.parametrize(
    ("width", "border", "valid", "source", "destination"),
    [
        (27, "CONSTANT", (0, 0, 13, 27), (1, 11, 1, 2), (0, 5, 0, 0)),
        (32, "REPLICATE", (0, 0, 13, 32), (1, 6, 1, 2), (0, 0, 0, 0)),
        (27, "UNDEFINED", (1, 2, 11, 23), (0, 5, 0, 0), (0, 0, 0, 0)),
        (13, "UNDEFINED", (1, 2, 11, 9), (0, 11, 0, 0), (0, 5, 0, 0)),
        (3, "UNDEFINED", (1, 2, 11, 0), (0, 5, 0, 0), (0, 0, 0, 0)),
    ],
)
def test_configuration(width, border, valid, source, destination):
    f = ImageFilter(height=13, width=width, filter_width=5, border=border)
    assert (f.valid_region, f.source_padding, f.destination_padding) == (valid, source, destination)


def test_the_padded_buffer_is_ringed_with_poison():
    case = Case(ImageFilter(planes=2, height=4, width=11, vectorised=True), "uint8")
    buffer, _ = inputs(case, Recipe(1, 1, 9, poisoned=True))
    assert buffer.shape == (2, 1 + 6 + 1, 1 + 24 + 1)
    assert (buffer[:, 1:-1, 1:-1] < 10).all() and (buffer > 10).sum() == buffer.size - 2 * 6 * 24


def test_datasets_have_the_size_of_the_upstream_product():
    assert (len(DATASETS["acl-image-filter"]), len(DATASETS["acl-image-filter-configuration"])) == (138 * 5, 120 * 3)


@pytest.mark.parametrize(
    "fields",
    [{"filter_width": 4}, {"filter_width": 5, "separable": True}, {"filter_width": 5, "scale": 0}, {"constant": 256}],
)
def test_invalid_filters_are_refused(fields):
    with pytest.raises(CaseError):
        ImageFilter(**fields)


@pytest.mark.parametrize("border", ["UNDEFINED", "CONSTANT", "REPLICATE"])
def test_the_padding_is_just_what_the_steps_touch(border):
    for width, across, down in itertools.product(range(9, 42), FILTER_SIZES, FILTER_SIZES):
        f = ImageFilter(height=9, width=width, filter_width=across, filter_height=down, border=border)
        top, left, rows, columns = f.valid_region
        lost = (down - 1, across - 1) if border == "UNDEFINED" else (0, 0)
        assert (2 * top, 2 * left, rows, columns) == (*lost, 9 - lost[0], width - lost[1])
        starts = range(left, left + columns, STORED)
        first_load, last_load, above = starts[0] - across // 2, starts[-1] - across // 2, down // 2 - top
        assert f.source_padding == (above, last_load + LOADED - width, above, -first_load)
        assert f.destination_padding == (0, max(0, starts[-1] + STORED - width), 0, 0)
