"""Hypothesis strategies for cases. Import them as `opsuite.strategies`."""

from opsuite.strategies.public import (
    cases,
    conv_cases,
    depthwise_cases,
    dot_cases,
    expand_cases,
    gemm_cases,
    image_filter_cases,
    tiled_expand_cases,
)

__all__ = [
    "cases",
    "conv_cases",
    "depthwise_cases",
    "dot_cases",
    "expand_cases",
    "gemm_cases",
    "image_filter_cases",
    "tiled_expand_cases",
]
