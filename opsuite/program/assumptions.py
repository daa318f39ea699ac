"""The promises that are a backend's habit and not the specification's. docs/conformance.md explains each."""

import dataclasses
import typing
from collections.abc import Iterable
from typing import Literal

from opsuite.errors import InputError

_MOST_ULPS = 1 << 20


@dataclasses.dataclass(frozen=True)
class Assumptions:
    """The defaults are what XLA does on a CPU."""

    integers: Literal["wrap", "unspecified"] = "wrap"
    accumulator: Literal["result", "float32", "operands"] = "result"
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    convolution: Literal["direct", "transforms"] = "direct"
    float64: Literal["native", "emulated"] = "native"
    scatter: Literal["window", "element"] = "window"
    """What is dropped of a window that lies partly out of range. StableHLO says `element`, which allows both."""
    nan_order: Literal["last", "unspecified"] = "last"
    """Where a sort puts NaN. StableHLO means to drop `TOTALORDER`, and its interpreter has never had it."""
    ulps: int = 16
    """How far a transcendental function may be off. StableHLO leaves that to the implementation.

    The math libraries of CPUs and GPUs state up to about 10; the tolerances of JAX's own tests on TPUs come to about
    a thousand.
    """

    @classmethod
    def of(cls, platform: str, has_target: bool = False) -> "Assumptions":
        """A plugin is taken to be as lax as a TPU, and need not be XLA."""
        if platform == "cpu":
            return cls(convolution="transforms" if has_target else "direct")
        if platform == "gpu":
            return cls(precision="tf32", convolution="transforms")
        tpu = cls(precision="bfloat16", convolution="transforms", float64="emulated", ulps=2048)
        if platform == "tpu":
            return tpu
        if platform == "plugin":  # A compiler of StableHLO, which does not run JAX's programs by itself.
            return dataclasses.replace(tpu, scatter="element", nan_order="unspecified")
        return dataclasses.replace(tpu, scatter="element")

    def switched(self, words: Iterable[str], strict: "Assumptions | None" = None) -> "Assumptions":
        """Each word is `NAME=VALUE`, or `strict`: by default all that a CPU keeps to. Raises `InputError`."""
        result, hints = self, typing.get_type_hints(Assumptions)
        for word in words:
            name, _, value = (part.strip() for part in word.partition("="))
            if word == "strict":
                result = strict or Assumptions()
            elif name not in hints:
                raise InputError(f"there is no assumption {name!r:.40}; choose from strict, {', '.join(hints)}")
            elif name == "ulps" and value.isdecimal() and len(value) < 8 and 1 <= int(value) <= _MOST_ULPS:
                result = dataclasses.replace(result, ulps=int(value))
            elif value in typing.get_args(hints[name]):
                result = dataclasses.replace(result, **{name: value})  # type: ignore[arg-type]
            else:
                allowed = " or ".join(typing.get_args(hints[name])) or f"a number from 1 to {_MOST_ULPS}"
                raise InputError(f"the assumption {name} is {allowed}, and not {value!r:.40}")
        return result
