"""What dots and convolutions share."""

import dataclasses
from typing import Any, ClassVar, Literal

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, Format, higher
from opsuite.program.edits import DTYPE, LINKED
from opsuite.program.graph import Node
from opsuite.program.linear import Algebra, Linear
from opsuite.program.outside import Draft, Operation
from opsuite.program.promises import Algorithm, Device, Precision, Promise, contraction_promise
from opsuite.program.source import sharding_source
from opsuite.program.step import dtype_source
from opsuite.program.types import Spec, Type


@dataclasses.dataclass(frozen=True, kw_only=True)
class Contraction(Linear):
    """A sum of products, which backends compute at a precision of their own."""

    result_dtype: str | None = dataclasses.field(default=None, metadata=DTYPE)
    precision: Literal[Precision, Algorithm] | None = None
    out_sharding: Spec | None = dataclasses.field(default=None, metadata=LINKED)
    contracts = True
    takes_algorithm: ClassVar[bool] = True

    @property
    def algebra(self) -> Algebra:
        return "product"

    def result_of(self, lhs: Type, rhs: Type) -> str:
        result = self.result_dtype or higher(lhs.dtype, rhs.dtype)
        require(DTYPES[result].inexact or not (lhs.inexact or rhs.inexact), "floats have no integer product")
        return result

    def promise(self, node: Node, device: Device, sharded: bool, cotangent: Format | None = None) -> Promise:
        asked = self.precision or device.default_precision or "default"
        if asked.isupper() and not self.takes_algorithm:
            asked = "default"  # As JAX lowers it.
        data = [operand.type for slot, operand in enumerate(node.operands) if self.is_data(slot)]
        return contraction_promise(node.type, data, asked, device, cotangent, sharded)

    def keywords(self) -> dict[str, str | None]:
        """The keyword arguments that convolution and dot share."""
        return {
            "precision": self.precision and repr(self.precision),
            "preferred_element_type": self.result_dtype and dtype_source(self.result_dtype),
            "out_sharding": None if self.out_sharding is None else sharding_source(self.out_sharding),
        }


def read_options(op: Operation) -> dict[str, Any]:
    """The fields of `Contraction`. Of two precisions the lower counts."""
    named = [name.lower() for name in op.attributes.get("precision_config", ())] or ["default"]
    precision = op.attributes.get("algorithm") or min(named, key=("default", "high", "highest").index)
    plain = all(operand.type.dtype == op.results[0].dtype for operand in op.operands)
    return {
        "precision": None if precision == "default" else precision,
        "result_dtype": None if plain else op.results[0].dtype,
    }


def draw_options(g: Draft, x: Node) -> dict[str, Any]:
    dtype = DTYPES[x.type.dtype]
    choices = g.choices
    result_dtype = None
    if dtype.bits < 32 and choices.chance(45):
        result_dtype = "float32" if dtype.inexact else "int32"
    return {
        "result_dtype": result_dtype,
        "precision": "highest" if dtype.inexact and choices.chance(20) else None,
    }
