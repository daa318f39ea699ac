"""The product of shapes, types, borders and filters of the Arm Compute Library's `CustomConvolution` suites."""

import functools
import zlib
from typing import Any

from opsuite.cases.case import Case
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import table, values
from opsuite.ops.image_filter.geometry import FILTER_SIZES, ImageFilter

# Width, height and planes. The library's own lists vary by release.
SMALL_SHAPES = (9, 9, 1), (27, 13, 2), (7, 3, 3)
LARGE_SHAPES = (799, 595, 1), (4159, 67, 1)

_SQUARES = table("suite w h", [(f"Square{n}x{n}", n, n) for n in FILTER_SIZES])
_RECTANGLES = values(suite=["Rectangle"], w=FILTER_SIZES, h=FILTER_SIZES)
_SEPARABLES = table("suite w h", [(f"Separable{n}x{n}", n, n) for n in FILTER_SIZES[1:]])
_BORDERS = values(border=["UNDEFINED", "CONSTANT", "REPLICATE"])
_TYPES = values(output=["U8", "S16"])
_TWO_RECTANGLES = table("suite w h", [("Rectangle", 3, 7), ("Rectangle", 9, 5)])


def _case(test: str, suite: str, w: int, h: int, output: str, shape: tuple[int, int, int], border: Any) -> Case:
    size = "x".join(map(str, shape))
    label = f"CL/CustomConvolution/{suite}/{output}/{test}@Shape={size}:BorderMode={border}:Filter={w}x{h}"
    # The library draws the scale and the border's value at random. Here the name fixes them.
    drawn = zlib.crc32(label.encode())
    geometry = ImageFilter(
        width=shape[0],
        height=shape[1],
        planes=shape[2],
        filter_width=w,
        filter_height=h,
        separable=suite.startswith("Separable"),
        small_coefficients=output == "U8" and drawn >> 16 & 1 == 1,
        scale=1 + drawn % 255,
        border=border,
        constant=drawn >> 8 & 255,
        vectorised=test == "Configuration",
        arithmetic="int32" if drawn >> 17 & 3 == 0 else "float32",
    )
    return Case(geometry, "uint8", "int16" if output == "S16" else None, label=label)


DATASETS = (
    Dataset(
        "acl-image-filter",
        functools.partial(_case, "RunLarge"),
        nightly=(_SQUARES + _RECTANGLES + _SEPARABLES) * _TYPES * values(shape=SMALL_SHAPES + LARGE_SHAPES) * _BORDERS,
        origin="Arm Compute Library: CL/CustomConvolution RunLarge",
    ),
    Dataset(
        "acl-image-filter-small",
        functools.partial(_case, "RunSmall"),
        (_SQUARES + _TWO_RECTANGLES + _SEPARABLES)
        * _BORDERS.zip(values(output=["U8", "S16", "S16"]))
        * values(shape=SMALL_SHAPES[1:2]),
        origin="Arm Compute Library: a sample of CL/CustomConvolution, on one small shape",
    ),
    Dataset(
        "acl-image-filter-configuration",
        functools.partial(_case, "Configuration"),
        pre_checkin=(_SQUARES + _RECTANGLES) * _TYPES * values(shape=SMALL_SHAPES) * _BORDERS,
        origin="Arm Compute Library: CL/CustomConvolution Configuration, run from buffers with that padding",
    ),
)
