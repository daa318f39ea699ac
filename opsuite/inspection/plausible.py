"""Values for the arguments that came without any. They keep a model's activations alive, as an initialiser does."""

import math
from collections.abc import Mapping

import numpy as np

from opsuite.importer.listing import Body, Branch, Call, Listing, Loop, Unit
from opsuite.oracle.fills import small_recipe
from opsuite.program.dtypes import DTYPES
from opsuite.program.linear import Linear
from opsuite.program.types import Input

_NEED_POSITIVE = ("sqrt", "rsqrt", "log", "log_plus_one", "power", "log2", "lgamma", "digamma")
_NEED_FRACTIONS = ("asin", "acos", "atanh", "erf_inv")
_KEEP_SIGN = ("add", "multiply", "divide", "reduce")
# A longer array repeats, with a period that no axis lines up with.
_PERIOD = 4_194_301


def plausible(listing: Listing, inputs: Mapping[str, Input], given: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """For each of the program's `inputs`, in order."""
    uses = _Uses()
    if inputs.keys() - given.keys():
        uses.follow(listing.main, [_From(index, frozenset([index])) for index in range(len(inputs))], {})
    return [
        given[name] if name in given else uses.array(index, spec) for index, (name, spec) in enumerate(inputs.items())
    ]


class _From:
    """What a value is made of."""

    def __init__(self, copied: int | None = None, signed_by: frozenset[int] = frozenset()):
        self.copied = copied
        """The argument that it is a view of."""
        self.signed_by = signed_by
        """The arguments that it is sure to be positive with."""


class _Uses:
    def __init__(self) -> None:
        self._terms: dict[int, int] = {}
        """For each weight, the length of the sums that it goes into."""
        self._positive: set[int] = set()
        self._fractions: set[int] = set()

    def follow(self, body: Body, arguments: list[_From], outer: dict[int, _From]) -> list[_From]:
        values = outer | dict(zip(body.arguments, arguments))
        for item in body.items:
            operands = [values.get(number, _From()) for number in item.operands]
            if isinstance(item, Unit):
                values.update(dict.fromkeys(item.results, self._of_unit(item, operands)))
            elif isinstance(item, Call):
                values.update(zip(item.results, self.follow(item.function, operands, {})))
            elif isinstance(item, Loop):
                self.follow(item.body, operands, values)
            elif isinstance(item, Branch):
                for branch in item.branches:
                    self.follow(branch, [], values)
        return [values.get(number, _From()) for number in body.results]

    def _of_unit(self, unit: Unit, operands: list[_From]) -> _From:
        node = unit.program.output
        if not operands or not node.step:
            return _From()
        if not node.step.computes:
            return operands[0]
        if isinstance(node.step, Linear) and node.step.contracts:
            # Of two arguments, the second is the weight.
            for weight in [x.copied for x in operands[:2] if x.copied is not None][-1:]:
                self._terms.setdefault(weight, max(1, node.work // max(node.type.size, 1)))
        elif unit.kind in _NEED_POSITIVE:
            self._positive |= operands[0].signed_by
        elif unit.kind in _NEED_FRACTIONS:
            self._fractions |= operands[0].signed_by
        elif unit.kind in _KEEP_SIGN and len(operands) == len(set(node.operands)) == len(node.operands):
            return _From(signed_by=frozenset().union(*(x.signed_by for x in operands)))
        return _From()

    def array(self, index: int, spec: Input) -> np.ndarray:
        type = spec.type
        dtype = DTYPES[type.dtype]
        if spec.role or not dtype.inexact:
            return small_recipe(spec, index, 3).array(spec)
        random = np.random.default_rng(index)
        count = min(type.size, _PERIOD)
        values: np.ndarray = random.standard_normal(count)
        if dtype.kind == "complex":
            values = values + 1j * random.standard_normal(count)
        if index in self._fractions:
            values = np.tanh(values) / 2
        if index in self._terms:
            values /= math.sqrt(self._terms[index])
        elif index in self._positive:
            values = abs(values) + (0 if index in self._fractions else 1 / 8)
        return np.resize(values.astype(dtype.numpy), type.shape)
