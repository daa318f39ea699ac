"""Property tests for JAX/XLA operators. Public are `__all__` here, in `strategies` and in `datasets`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opsuite.cases.case import Case
    from opsuite.cases.context import Constant, Context, Neighbour, Placement, Sharding, Transform
    from opsuite.cases.domain import Domain
    from opsuite.errors import CannotRun, CaseError, InputError
    from opsuite.formats.jax_function import cases_from
    from opsuite.ops.attention.geometry import Attention
    from opsuite.ops.conv.geometry import Conv
    from opsuite.ops.depthwise.geometry import Depthwise
    from opsuite.ops.dot.geometry import Dot
    from opsuite.ops.expand.geometry import Expand
    from opsuite.ops.fft.geometry import Fourier
    from opsuite.ops.gemm.geometry import Gemm
    from opsuite.ops.gemm.storage import Matrix
    from opsuite.ops.image_filter.geometry import ImageFilter
    from opsuite.ops.linalg.geometry import Linalg
    from opsuite.ops.pool.geometry import Pool
    from opsuite.ops.ragged_dot.geometry import RaggedDot
    from opsuite.ops.scaled_dot.geometry import ScaledDot
    from opsuite.ops.tiled_expand.geometry import TiledExpand
    from opsuite.steps.window import Window
    from opsuite.testing.base import TestCase, named_cases
    from opsuite.testing.checking import check
    from opsuite.testing.comparing import assert_close, fills
    from opsuite.testing.failures import Crash, Differs, Error, Fault, Hang, Unstable, WrongResult
    from opsuite.testing.functions import check_function, diff
    from opsuite.testing.kernels import kernel_test

# Names are imported on first use: workers have no Hypothesis or absl, and `--help` should not wait for JAX.
_MODULES = {
    "testing.checking": ("check",),
    "testing.functions": ("check_function", "diff"),
    "testing.kernels": ("kernel_test",),
    "testing.comparing": ("fills", "assert_close"),
    "testing.base": ("TestCase", "named_cases"),
    "formats.jax_function": ("cases_from",),
    "cases.case": ("Case",),
    "cases.domain": ("Domain",),
    "cases.context": ("Context", "Constant", "Neighbour", "Placement", "Sharding", "Transform"),
    "steps.window": ("Window",),
    "ops.gemm.storage": ("Matrix",),
    "testing.failures": ("Fault", "WrongResult", "Error", "Crash", "Hang", "Unstable", "Differs"),
    "errors": ("CannotRun", "CaseError", "InputError"),
}
# fmt: off
__all__ = [
    "check", "check_function", "diff", "kernel_test", "fills", "assert_close",
    "TestCase", "named_cases", "cases_from", "Case", "Domain",
    "Context", "Constant", "Neighbour", "Placement", "Sharding", "Transform",
    "Conv", "Window", "Dot", "Expand", "Gemm", "Matrix", "Depthwise", "ImageFilter", "TiledExpand",
    "RaggedDot", "ScaledDot", "Attention", "Pool", "Linalg", "Fourier",
    "Fault", "WrongResult", "Error", "Crash", "Hang", "Unstable", "Differs", "CannotRun", "CaseError", "InputError",
]
# fmt: on


def __getattr__(name: str) -> Any:
    if name in ("strategies", "datasets"):
        return importlib.import_module(f"opsuite.{name}")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"opsuite.{module}"), name)
    if name in __all__:
        for operator in importlib.import_module("opsuite.ops").OPERATORS.values():
            if operator.geometry.__name__ == name:
                return operator.geometry
    raise AttributeError(f"module 'opsuite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
