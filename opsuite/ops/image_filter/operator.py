"""The image filter: its features, its corners and its record."""

import dataclasses
from typing import Any

from opsuite.ops.base import Example, Operator
from opsuite.ops.image_filter.geometry import FILTER_SIZES, ImageFilter
from opsuite.ops.image_filter.steps import STORED
from opsuite.program.features import Feature, extent, of_sizes

FEATURES = (
    Feature("rectangle", "The filter is not square.", lambda f: f.filter_height != f.filter_width),
    Feature("separable", "The filter runs as a row and a column.", lambda f: f.separable),
    Feature("kernel_size", "The kernel's longest side.", lambda f: max(f.filter_height, f.filter_width), int),
    Feature("largest_filter", "The filter is 9 x 9.", lambda f: f.filter_height == f.filter_width == FILTER_SIZES[-1]),
    Feature("small_coefficients", "The coefficients are int8.", lambda f: f.small_coefficients),
    Feature("divided", "The sums are divided.", lambda f: f.scale != 1),
    Feature("scale_from_sum", "The divisor is the sum of the coefficients.", lambda f: f.scale == 0),
    Feature("nonzero_border", "The border's constant is not 0.", lambda f: f.constant),
    Feature("replicate_border", "The border repeats the edge.", lambda f: f.border == "REPLICATE"),
    Feature("undefined_border", "The border is undefined.", lambda f: f.border == "UNDEFINED"),
    Feature(
        "image_smaller_than_filter",
        "The image is smaller than the filter.",
        lambda f: f.height < f.filter_height or f.width < f.filter_width,
    ),
    Feature("empty_valid_region", "No pixel is valid.", lambda f: not f.valid_region.height * f.valid_region.width),
    Feature("vectorised", "It runs 8 pixels a step.", lambda f: f.vectorised),
    Feature(
        "ragged_vector", "The last step of a row is not full.", lambda f: f.vectorised and f.valid_region.width % STORED
    ),
    Feature("float_arithmetic", "The sums run in float32.", lambda f: f.arithmetic == "float32"),
    Feature("several_planes", "There are several planes.", lambda f: f.planes > 1),
    Feature("height", "The image's height.", lambda f: f.height, int),
    *extent("width", "The image's width.", lambda f: f.width),
    *of_sizes(lambda f: (f.planes, f.height, f.width)),
)


def _image_filter(**fields: Any) -> Example:
    plain = ImageFilter(height=10, width=16, small_coefficients=True, arithmetic="float32")
    return (dataclasses.replace(plain, **fields), "uint8", "int16")


def _examples() -> dict[str, Example]:
    return {
        "rectangle": _image_filter(filter_width=7),
        "separable": _image_filter(filter_height=5, filter_width=5, separable=True),
        "largest_filter": _image_filter(filter_height=9, filter_width=9, small_coefficients=False, scale=255),
        "divided": _image_filter(scale=7),
        "scale_from_sum": _image_filter(scale=0),
        "nonzero_border": _image_filter(constant=200),
        "replicate_border": _image_filter(border="REPLICATE"),
        "undefined_border": _image_filter(border="UNDEFINED"),
        "image_smaller_than_filter": _image_filter(height=2, width=3, filter_width=9, border="REPLICATE"),
        "empty_valid_region": _image_filter(height=2, border="UNDEFINED"),
        "vectorised": _image_filter(vectorised=True),
        "ragged_vector": _image_filter(vectorised=True, width=19),
        "float_arithmetic": _image_filter(small_coefficients=False, scale=200),
        "several_planes": _image_filter(planes=3, arithmetic="int32"),
    }


OPERATOR = Operator(
    geometry=ImageFilter,
    features=FEATURES,
    examples=_examples,
    share=3,
    functions=("conv_general_dilated",),
    contexts=("constants", "transforms", "neighbours", "layout", "sharding"),
    takes_whole_target=True,
    special_fills=False,
)
