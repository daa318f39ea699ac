"""One small case for each named corner of each operator."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from opsuite.cases.case import Case
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import values
from opsuite.ops.base import Geometry
from opsuite.ops.conv.geometry import Conv, channels_last
from opsuite.ops.conv.window import Window
from opsuite.ops.depthwise.geometry import Depthwise
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.gemm.geometry import Gemm
from opsuite.ops.gemm.storage import Matrix
from opsuite.ops.image_filter.geometry import ImageFilter
from opsuite.ops.tiled_expand.geometry import TiledExpand

_LONG = 32769


def _conv(window: dict[str, int] | None = None, **fields: Any) -> Conv:
    windows = Window(size=4, kernel=2), Window(**{"size": 6, "kernel": 3} | (window or {}))
    return dataclasses.replace(Conv(batch=2, in_features=3, out_features=2, windows=windows), **fields)


def _convs() -> dict[str, Geometry | Case]:
    return {
        "no_spatial_axes": _conv(windows=()),
        "four_spatial_axes": _conv(windows=(Window(size=3, kernel=2),) * 4),
        "strided": _conv({"size": 7, "stride": 2}),
        "stride_exceeds_kernel": _conv({"size": 11, "stride": 4}),
        "input_dilation": _conv({"input_dilation": 2}),
        "kernel_dilation": _conv({"kernel_dilation": 2}),
        "asymmetric_padding": _conv({"low": 2, "high": 1}),
        "negative_padding": _conv({"low": -1, "high": -1}),
        "padding_exceeds_kernel": _conv({"low": 4, "high": 4}),
        "padding_exceeds_input": _conv({"size": 2, "kernel": 5, "low": 3, "high": 3}),
        "output_sees_only_padding": _conv({"high": 3}),
        "named_padding": _conv({"stride": 2}, padding="SAME_LOWER"),
        "kernel_exceeds_input": _conv({"kernel": 7}),
        "unread_input": _conv({"stride": 2}),
        "pointwise": _conv(windows=(Window(size=4), Window(size=5))),
        "feature_groups": _conv(feature_groups=2),
        "depthwise": _conv(in_features=1, out_features=1, feature_groups=5),
        "depthwise_multiplier": _conv(in_features=1, feature_groups=3),
        "batch_groups": _conv(batch_groups=2),
        "channels_last": _conv(layout=channels_last(2)),
        "unusual_layout": _conv(layout=("WCNH", "IWOH", "HNWC")),
        "wide_channels": _conv(in_features=16, out_features=8),
        "empty": _conv(in_features=0),
        "ragged_tile": _conv({"size": 35}, in_features=9),
        "long_axis": Conv(windows=(Window(size=_LONG + 1, kernel=2),)),
    }


def _dot(**fields: Any) -> Dot:
    return dataclasses.replace(Dot(lhs_free=(3,), contracting=(4,), rhs_free=(5,)), **fields)


def _dots() -> dict[str, Geometry | Case]:
    return {
        "matmul": _dot(),
        "batched": _dot(batch=(2,)),
        "several_batch_axes": _dot(batch=(2, 3)),
        "several_contracting_axes": _dot(contracting=(2, 4)),
        "several_free_axes": _dot(lhs_free=(2, 3), rhs_free=(5, 2)),
        "outer_product": _dot(contracting=()),
        "scalar_operand": _dot(lhs_free=(), contracting=()),
        "vector_operand": _dot(rhs_free=()),
        "k_is_zero": _dot(contracting=(0,)),
        "unit_axis": _dot(contracting=(1,)),
        "lhs_transposed": _dot(lhs_order=(1, 0)),
        "rhs_transposed": _dot(rhs_order=(1, 0)),
        "batch_not_leading": _dot(batch=(2,), lhs_order=(1, 0, 2), rhs_order=(2, 1, 0)),
        "skinny": _dot(lhs_free=(128,), rhs_free=(2,)),
        "square": _dot(lhs_free=(4,), rhs_free=(4,)),
        "wide_channels": _dot(lhs_free=(16,), contracting=(32,), rhs_free=(8,)),
        "empty": _dot(lhs_free=(0,)),
        "ragged_tile": _dot(lhs_free=(33,), contracting=(129,), rhs_free=(17,)),
        "long_axis": _dot(lhs_free=(2,), contracting=(_LONG,), rhs_free=(2,)),
    }


def _expands() -> dict[str, Geometry | Case]:
    return {
        "scalar_operand": Expand.of((), (2, 3), ()),
        "new_axis": Expand.of((3,), (2, 3), (1,)),
        "new_inner_axis": Expand.of((2, 4), (2, 3, 4), (0, 2)),
        "stretched_axis": Expand.of((2, 1), (2, 3), (0, 1)),
        "permuted": Expand.of((2, 3), (3, 4, 2), (2, 0)),
        "same_shape": Expand.of((2, 3), (2, 3), (0, 1)),
        "unit_axis": Expand.of((3,), (2, 1, 3), (2,)),
        "high_rank": Expand.of((2, 1, 3), (2, 2, 2, 2, 3, 2, 2), (0, 2, 4)),
        "empty": Expand.of((3,), (0, 3), (1,)),
        "ragged_tile": Expand.of((33,), (9, 33), (1,)),
        "long_axis": Expand.of((_LONG,), (_LONG, 2), (0,)),
    }


def _gemm(**fields: Any) -> Gemm:
    return dataclasses.replace(Gemm(m=3, n=4, k=5), **fields)


def _gemms() -> dict[str, Geometry | Case]:
    strided = {"batching": "strided", "batch_count": 3}
    return {
        "pointer_batched": _gemm(batching="pointers", batch_count=3),
        "strided_batched": _gemm(**strided),
        "ex": Case(_gemm(form="ex"), "int8", "int32"),
        "ext2": _gemm(form="ext2", d=Matrix(trans="T", slack=1)),
        "separate_d": _gemm(form="ex", beta=1, c=Matrix(slack=1), d=Matrix(slack=2)),
        "compute_f32": Case(_gemm(form="ex", k=40, compute_f32=True), "bfloat16"),
        "a_transposed": _gemm(a=Matrix(trans="T")),
        "b_transposed": _gemm(b=Matrix(trans="T")),
        "conjugated": Case(_gemm(a=Matrix(trans="C"), b=Matrix(trans="C")), "complex64"),
        "lda_slack": _gemm(a=Matrix(slack=2)),
        "ldb_slack": _gemm(b=Matrix(slack=2)),
        "ldc_slack": _gemm(c=Matrix(slack=2)),
        "batch_gap": _gemm(**strided, a=Matrix(gap=1), b=Matrix(gap=2), c=Matrix(gap=3)),
        "stride_zero": _gemm(**strided, b=Matrix(shared=True)),
        "batch_overlap": _gemm(**strided, a=Matrix(gap=-4)),
        "element_step": _gemm(form="ext2", a=Matrix(step=2), c=Matrix(step=3)),
        "c_broadcast": _gemm(form="ext2", beta=1, c=Matrix(step=0), d=Matrix()),
        "alpha_is_zero": _gemm(alpha=0, beta=2),
        "scaled": _gemm(alpha=-0.5),
        "reads_c": _gemm(beta=3),
        "complex_scalar": Case(_gemm(alpha=2, alpha_imag=-1, beta_imag=1), "complex64"),
        "k_is_zero": _gemm(k=0, beta=2),
        "quick_return": _gemm(m=0, beta=2, c=Matrix(slack=2)),
        "ragged_tile": _gemm(m=33, n=17, k=129),
        "long_axis": _gemm(m=2, n=2, k=_LONG),
    }


def _depthwise(x: dict[str, int] | None = None, **fields: Any) -> Depthwise:
    window = Window(**{"size": 7, "kernel": 3} | (x or {}))
    return dataclasses.replace(Depthwise(channels=3, x=window, y=Window(size=5, kernel=3)), **fields)


def _depthwises() -> dict[str, Geometry | Case]:
    return {
        "depth_multiplier": _depthwise(multiplier=2),
        "biased": _depthwise(bias=True),
        "channels_last": _depthwise(data_layout="NHWC"),
        "strided": _depthwise({"stride": 2}, y=Window(size=5, kernel=3, stride=2)),
        "unequal_strides": _depthwise({"stride": 2}),
        "kernel_dilation": _depthwise({"kernel_dilation": 2}),
        "asymmetric_padding": _depthwise({"low": 1}, y=Window(size=5, kernel=3, high=2)),
        "padding_exceeds_kernel": _depthwise({"high": 5}, bias=True),
        "ceil_overhang": _depthwise({"stride": 3}, rounding="CEIL"),
        "kernel_wider_than_input": _depthwise({"size": 2, "low": 1, "high": 1}),
        "even_kernel": _depthwise({"kernel": 4}),
        "fits_in_place": _depthwise({"kernel": 1}, y=Window(size=5)),
        "ragged_tile": _depthwise(channels=17, data_layout="NHWC"),
    }


def _image_filter(**fields: Any) -> Case:
    plain = ImageFilter(height=10, width=16, small_coefficients=True, arithmetic="float32")
    return Case(dataclasses.replace(plain, **fields), "uint8", "int16")


def _image_filters() -> dict[str, Geometry | Case]:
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


def _tiled_expands() -> dict[str, Geometry | Case]:
    of = TiledExpand.of
    return {
        "four_axes": of((2, 1, 3, 1), (2, 3, 3, 4), (1, 2, 2, 4), (1, 1, 2, 2)),
        "nothing_expanded": of((4, 6), (4, 6), (2, 3), (2, 3)),
        "stretched_last_axis": of((4, 1), (4, 6), (4, 6), (4, 6)),
        "several_stretched_axes": of((1, 3, 1), (2, 3, 4), (2, 3, 4), (2, 3, 4)),
        "all_expanded": of((1, 1), (4, 6), (2, 3), (2, 3)),
        "several_views": of((1, 6), (4, 6), (4, 2), (4, 2)),
        "ragged_view": of((1, 6), (5, 6), (2, 6), (2, 6)),
        "ragged_kept_axis": of((1, 7), (4, 7), (4, 3), (4, 3)),
        "view_exceeds_array": of((1, 6), (4, 6), (8, 16), (4, 8)),
        "stretched_across_views": of((1, 6), (4, 6), (2, 6), (2, 6)),
        "several_tiles": of((1, 6), (4, 6), (4, 6), (2, 3)),
        "tile_overhangs_view": of((1, 10), (4, 10), (4, 5), (3, 2)),
        "tile_exceeds_view": of((1, 6), (4, 6), (2, 3), (4, 8)),
        "long_axis": of((1, _LONG), (2, _LONG), (2, 4096), (1, 1024)),
    }


def _dataset(geometry: type[Geometry], examples: Callable[[], dict[str, Geometry | Case]]) -> Dataset:
    name, cached = f"{geometry.op.replace('_', '-')}-corners", functools.cache(examples)

    def build(corner: str) -> Case:
        example = cached()[corner]
        return dataclasses.replace(example if isinstance(example, Case) else Case(example), label=f"{name}/{corner}")

    return Dataset(name, build, values(corner=geometry.corners), origin=f"opsuite: each named corner of {geometry.op}")


DATASETS = (
    _dataset(Conv, _convs),
    _dataset(Dot, _dots),
    _dataset(Expand, _expands),
    _dataset(Gemm, _gemms),
    _dataset(Depthwise, _depthwises),
    _dataset(ImageFilter, _image_filters),
    _dataset(TiledExpand, _tiled_expands),
)
