"""An array as an expression, which is both evaluated here and printed in a reproducer."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from opsuite.oracle import arrays
from opsuite.program.constant import spelt
from opsuite.program.step import call, dtype_source, listed

LITERAL_ELEMENTS = 96
"""A script spells out an array of up to so many."""


class Call:
    """Of a function in `arrays`. An argument is a further call, an array, a dtype or a Python literal."""

    def __init__(self, function: Callable[..., np.ndarray], *arguments: object, **keywords: object):
        self.function = function
        self.arguments = arguments
        self.keywords = keywords


Expression: TypeAlias = Call | np.ndarray


def evaluated(x: Any) -> Any:
    return x.function(*map(evaluated, x.arguments), **x.keywords) if isinstance(x, Call) else x


def assignments(expressions: Mapping[str, Expression]) -> list[str]:
    """The lines of a script that bind each name to its array, after the functions that they need."""
    functions: dict[str, Callable[..., np.ndarray]] = {}

    def source(x: object) -> str:
        if isinstance(x, Call):
            functions[x.function.__name__] = x.function
            return call(x.function.__name__, *map(source, x.arguments), **x.keywords)
        if isinstance(x, np.ndarray):
            return literal(x, x.dtype.name, dtype_source(x.dtype.name))
        return dtype_source(x.name) if isinstance(x, np.dtype) else repr(x)

    lines = [f"{name} = {source(x)}" for name, x in expressions.items()]
    if not functions:
        return lines
    definitions = [inspect.getsource(function).rstrip() for function in (arrays.noise, *functions.values())]
    return [f"REPEAT = {arrays.REPEAT}", *definitions, *lines]


def literal(array: np.ndarray, dtype: str, held_as: str) -> str:
    """The elements of an array of `dtype`, in an array of the type that the source `held_as` names."""
    source = call("np.array", listed(spelt(array, dtype)), held_as)
    if array.ndim != 1:
        source += f".reshape({array.shape})"
    return "\n    ".join(textwrap.wrap(source, 116, break_long_words=False, break_on_hyphens=False))
