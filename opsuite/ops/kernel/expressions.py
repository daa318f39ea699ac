"""Sizes written as text, such as `k//32` or `2*tile`."""

import ast
import functools
import operator
import re
from collections.abc import Mapping

from opsuite.errors import CaseError, require

_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\[\d+\])?", re.ASCII)
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv}
_LONGEST = 200


def axes_of(shape: str) -> list[str]:
    """One expression for each axis."""
    joined = re.sub(r"\s*(//|[*+-])\s*", r"\1", shape)
    return re.sub(r"(?<=\()\s+|\s+(?=\))", "", joined).replace(",", " ").split()


def names_in(expression: str) -> list[str]:
    return _NAME.findall(expression)


def divisors_of(name: str, expression: str) -> list[str]:
    """What must divide `name`: in `k//32` nothing may be left over, where `(k+31)//32` rounds up."""
    return re.findall(rf"(?<![\w*/]){re.escape(name)}//(\w+(?:\[\d+\])?)", expression)


def value_of(expression: str, values: Mapping[str, int]) -> int:
    """Raises `CaseError` for anything but names, whole numbers, brackets, +, -, * and //."""
    require(len(expression) <= _LONGEST, f"{expression!r:.40} is longer than {_LONGEST} characters")
    for name in names_in(expression):
        require(name in values, f"{name!r:.40} is no size, and no option whose values are whole numbers")
    try:
        return _parsed(_NAME.sub(lambda name: f"({values[name[0]]})", expression))
    except (SyntaxError, ValueError, ZeroDivisionError):
        raise CaseError(f"{expression!r:.60} must be made of names, whole numbers, +, -, * and //") from None


@functools.lru_cache(4096)
def _parsed(text: str) -> int:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return int(_OPERATORS[type(op)](value(left), value(right)))
        raise ValueError

    return value(ast.parse(text, mode="eval").body)
