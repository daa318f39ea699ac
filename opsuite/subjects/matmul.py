"""A plain `matmul(a, b)`, which a test hands to `check`."""

import types
from collections.abc import Callable
from typing import Any, Self

from opsuite.protocol.target import Target
from opsuite.subjects.functions import Functions

_DOMAIN = {
    "ops": ["dot"],
    "where": {"matmul": True, "mixed_result": False, "mixed_operands": False, "precision": False},
}


class Matmul(Functions):
    precedence = 5
    defines = ""

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if not callable(namespace):
            return None
        return cls(target, types.SimpleNamespace(dot_general=_dot_general_of(namespace), DOMAIN=_DOMAIN))


def _dot_general_of(matmul: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def dot_general(a: Any, b: Any, dimension_numbers: Any, **options: Any) -> Any:
        if (a.ndim, b.ndim, dimension_numbers) != (2, 2, (((1,), (0,)), ((), ()))) or options:
            raise NotImplementedError("a plain matmul takes two matrices and no options")
        return matmul(a, b)

    return dot_general
