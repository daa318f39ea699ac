"""The promises that are a backend's habit and not the specification's. docs/conformance.md explains each."""

import dataclasses
import re
import typing
from collections.abc import Iterable
from typing import Literal

from opsuite.errors import InputError

_MOST_ULPS = 1 << 20

Hardware = Literal["cpu", "gpu", "tpu_v5e", "tpu_v5p", "tpu_v6e", "tpu_7x", "any"]
"""What JAX publishes the accuracy of its functions for. `tpu_v5e` stands for v2 to v5e, and `any` for the worst."""

# By JAX's `device_kind`. The first that matches counts.
_TPUS: dict[str, Hardware] = {
    r"v[234]|v5 ?(lite|e)": "tpu_v5e",
    r"v5": "tpu_v5p",
    r"v6": "tpu_v6e",
    r"7x": "tpu_7x",
}


def hardware_of(platform: str, device_kind: str = "") -> Hardware:
    """From JAX's names for a device. A plugin that does not say that it runs on a CPU or a GPU may run on anything."""
    names = f"{platform} {device_kind}".lower()
    if platform == "tpu":
        return next((tpu for pattern, tpu in _TPUS.items() if re.search(pattern, names)), "any")
    if platform == "gpu" or re.search("gpu|cuda|rocm|nvidia", names):
        return "gpu"
    return "cpu" if "cpu" in names else "any"


@dataclasses.dataclass(frozen=True)
class Assumptions:
    """The defaults are what XLA does on a CPU."""

    integers: Literal["wrap", "unspecified"] = "wrap"
    accumulator: Literal["float32", "result", "operands"] = "float32"
    rounding: Literal["nearest", "truncated_products", "faithful"] = "nearest"
    """`faithful` allows either neighbour of the exact value. Matrix units do that in their sums of products."""
    excess_precision: Literal["allowed", "none"] = "allowed"
    """Whether a conversion to a narrower float may be skipped."""
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    convolution: Literal["direct", "transforms"] = "direct"
    float64: Literal["native", "emulated"] = "native"
    remainder: Literal["exact", "inexact"] = "exact"
    """Of floats. A TPU works it out from the rounded quotient, unless `xla_tpu_enable_accurate_rem` is set."""
    scatter: Literal["window", "element"] = "window"
    """What is dropped of a window that lies partly out of range. StableHLO says `element`, which allows both."""
    nan_order: Literal["last", "unspecified"] = "last"
    """Where a sort puts NaN. StableHLO means to drop `TOTALORDER`, and its interpreter has never had it."""
    functions: Hardware = "cpu"
    """Whose budgets the transcendental functions keep to. StableHLO leaves their accuracy to the implementation."""
    ulps: int | None = None
    """One budget for all functions in place of those, for a backend that publishes none."""

    @classmethod
    def of(cls, platform: str, hardware: Hardware, has_target: bool = False) -> "Assumptions":
        """The hardware decides the arithmetic. A plugin need not be XLA."""
        if hardware == "cpu":
            is_xla = platform == "cpu" and not has_target
            result = cls(convolution="direct" if is_xla else "transforms")
        else:
            result = cls(rounding="truncated_products", precision="tf32", convolution="transforms", functions=hardware)
        if hardware not in ("cpu", "gpu"):
            result = dataclasses.replace(result, precision="bfloat16", float64="emulated", remainder="inexact")
        if platform in ("cpu", "gpu", "tpu"):
            return result
        if platform == "plugin":  # A compiler of StableHLO, which does not run JAX's programs by itself.
            return dataclasses.replace(result, scatter="element", nan_order="unspecified")
        return dataclasses.replace(result, scatter="element")

    def switched(self, words: Iterable[str], strict: "Assumptions | None" = None) -> "Assumptions":
        """Each word is `NAME=VALUE`, or `strict`: by default all that a CPU keeps to. Raises `InputError`."""
        result = self
        hints = typing.get_type_hints(Assumptions)
        for word in words:
            name, _, value = (part.strip() for part in word.partition("="))
            if word == "strict":
                result = strict or Assumptions(excess_precision=result.excess_precision)
            elif name not in hints:
                raise InputError(f"there is no assumption {name!r:.40}; choose from strict, {', '.join(hints)}")
            elif name == "ulps":
                result = dataclasses.replace(result, ulps=_ulps(value))
            elif value in typing.get_args(hints[name]):
                result = dataclasses.replace(result, **{name: value})  # type: ignore[arg-type]
            else:
                allowed = " or ".join(typing.get_args(hints[name]))
                raise InputError(f"the assumption {name} is {allowed}, and not {value!r:.40}")
        return result


def _ulps(value: str) -> int:
    if not (value.isdecimal() and len(value) < 8 and 1 <= int(value) <= _MOST_ULPS):
        raise InputError(f"the assumption ulps is a number from 1 to {_MOST_ULPS}, and not {value!r:.40}")
    return int(value)
