"""What the routines of `jax.lax.linalg` share. They work on stacks of matrices, and are judged as LAPACK's are."""

import abc
import dataclasses
import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from opsuite.errors import require
from opsuite.program.dtypes import DTYPES, Format, widen
from opsuite.program.enclosure import FRACTION, LOOSE, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node
from opsuite.program.promises import Device
from opsuite.program.residual import Implicit, Residual
from opsuite.program.step import call
from opsuite.program.types import Type
from opsuite.steps import equations

FULL_PRECISION = ("float32", "float64", "complex64", "complex128")
FINITE = "the results are finite"
_ILL_CONDITIONED = 1000
_WORK_OF_A_CALL = 500


@dataclasses.dataclass(frozen=True)
class Unique:
    """A result that has one right value."""

    value: np.ndarray
    movement: np.ndarray
    """For each matrix, how far an element moves when the operands change by their own size, to the first order."""


@dataclasses.dataclass(frozen=True)
class Problem:
    """The operands of a routine, each with one batch axis, and with zeros in what is not read."""

    operands: list[np.ndarray]
    format: Format
    tolerance: np.ndarray
    """For each matrix, the relative change of the operands that the results may answer. Infinite allows anything."""


@dataclasses.dataclass(frozen=True)
class Routine(Implicit):
    """Its `kind` is its name in `lax.linalg`, and that of its function in `equations`."""

    why_undrawn = "The operator `linalg` draws it, on matrices that suit it."
    cores: ClassVar[tuple[int, ...]] = (2,)
    """How many last axes of each operand are no batch axes."""
    takes: ClassVar[tuple[str, ...]] = FULL_PRECISION
    takes_batch: ClassVar[bool] = True
    is_square: ClassVar[bool] = True
    """Whether its first operand must be."""
    limit: ClassVar[int] = 30
    """In roundoffs. LAPACK's tests of eigenvalues and singular values count in units of two."""

    @abc.abstractmethod
    def result_types(self, *operands: Type) -> Sequence[Type]:
        """For operands without batch axes."""

    def keywords(self) -> dict[str, object]:
        """Of the call."""
        return {}

    def read_of(self, *operands: np.ndarray) -> Sequence[np.ndarray]:
        """With zeros in what it must not read."""
        return operands

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        """For each matrix: whether the operands are such that anything is promised."""
        return True

    def may_fail(self, problem: Problem, *results: np.ndarray) -> np.ndarray | bool:
        """For each matrix: whether the results say, rightly and in the documented way, that it failed."""
        return False

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        """Its first results, with None for one that is not unique."""
        return ()

    def matrix(self, *operands: np.ndarray) -> np.ndarray:
        """The one that it factorises or inverts."""
        return operands[0]

    def condition_of(self, *operands: np.ndarray) -> np.ndarray:
        return condition(self.matrix(*operands))

    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        require(len(operands) == len(self.cores), f"it takes {len(self.cores)} operands")
        first = operands[0]
        batch = first.shape[: first.rank - self.cores[0]]
        for type, core in zip(operands, self.cores):
            require(type.rank == len(batch) + core and type.shape[: len(batch)] == batch, "its batch axes must agree")
            require(type.dtype == first.dtype and type.dtype in self.takes, f"{self.kind} does not take {type.dtype}")
        require(self.takes_batch or not batch, f"{self.kind} takes no batch")
        require(not self.is_square or first.shape[-2] == first.shape[-1], f"{self.kind} takes a square matrix")
        cores = self.result_types(*(type.with_shape(type.shape[len(batch) :]) for type in operands))
        types = tuple(type.with_shape(batch + type.shape) for type in cores)
        return types if types[1:] else types[0]

    def call(self, *operands: str) -> str:
        return call(f"ops.linalg.{self.kind}", *operands, **self.keywords())

    def work(self, result: Type, *operands: Type) -> int:
        side = max(operands[0].shape[-self.cores[0] :])
        return self._count(operands[0]) * (side**3 + _WORK_OF_A_CALL) + side * result.size

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        problem = self.problem(at.node, at.walk.device, operands)
        has_elements = all(x.size for x in problem.operands)
        known = self.unique(*problem.operands) if has_elements else ()
        results = []
        for node, unique in zip(at.node.results, [*known, *[None] * len(at.node.results)]):
            type = node.type
            if unique is None:
                results.append(Enclosure(widen(np.zeros(type.shape), type.dtype), type.dtype).opened(True))
                continue
            size = abs(unique.value).reshape(len(unique.value), -1).max(-1, initial=0)
            error = problem.tolerance * unique.movement + problem.format.tiny
            is_open = ~(error <= LOOSE * size + problem.format.tiny) | ~(size < problem.format.largest * LOOSE)
            at.walk.singular |= bool(is_open.any())
            each = (-1, *[1] * (unique.value.ndim - 1))
            value = np.where(np.isfinite(unique.value), unique.value, 0).reshape(type.shape)
            radius = np.broadcast_to(np.where(is_open, np.inf, error).reshape(each), unique.value.shape)
            results.append(Enclosure(widen(value, type.dtype), type.dtype, FRACTION, radius.reshape(type.shape)))
        return results

    def problem(self, node: Node, device: Device, operands: Sequence[Enclosure]) -> Problem:
        """A matrix of which nothing is promised is replaced by zeros."""
        types = node.operand_types
        format = device.format_of(types[0].dtype if types[0].inexact else "float64")
        values = self.read_of(*self._stacked(node, [x.value for x in operands]))
        radii = self.read_of(*self._stacked(node, [np.broadcast_to(x.radius, x.value.shape) for x in operands]))
        tolerance = np.full(self._count(types[0]), self.limit * format.roundoff)
        for value, radius in zip(values, radii):
            size = equations.largest(value)
            doubt = equations.largest(radius) + format.tiny * (size > 0)
            tolerance += np.where(doubt == 0, 0, 4 * doubt / size)
            tolerance[~(size * max(value.shape[1:]) < format.largest * LOOSE)] = np.inf
        tolerance[~(tolerance < LOOSE)] = np.inf
        values = [_where(np.isfinite(tolerance), value) for value in values]
        if all(x.size for x in values):
            tolerance = np.where(self.is_posed(Problem(values, format, tolerance)), tolerance, np.inf)
        return Problem([_where(np.isfinite(tolerance), value) for value in values], format, tolerance)

    def residuals(
        self, node: Node, device: Device, operands: Sequence[Enclosure], results: Sequence[np.ndarray]
    ) -> list[Residual]:
        if not any(result.size for result in results):
            return []
        problem = self.problem(node, device, operands)
        results = self._stacked(node, results)
        tolerance = problem.tolerance
        if all(x.size for x in problem.operands):
            tolerance = np.where(self.may_fail(problem, *results), np.inf, tolerance)
        results = [_where(np.isfinite(tolerance), result) for result in self.specified(*results)]
        flat = np.concatenate([result.reshape(len(result), 1, -1) for result in results], -1)
        if not np.isfinite(flat).all():
            return [Residual(FINITE, flat, np.where(np.isfinite(flat), flat, 0), np.zeros(len(flat)))]
        found = self._equations(*problem.operands, *results, **self._options)
        return [
            Residual(name, got, want, np.where(np.isfinite(tolerance), tolerance * size, np.inf))
            for name, (got, want, size) in found.items()
        ]

    def specified(self, *results: np.ndarray) -> Sequence[np.ndarray]:
        """With zeros in what may be anything."""
        return results

    def residual_source(self, node: Node, equation: str, arrays: Sequence[str]) -> list[str]:
        types = [*node.operand_types, *(result.type for result in node.results)]
        count = self._count(types[0])
        batch = types[0].rank - self.cores[0]
        stacks = [f"{source}.reshape({(count, *type.shape[batch:])})" for source, type in zip(arrays, types)]
        if equation == FINITE:
            flat = ", ".join(f"{stack}.reshape({count}, 1, -1)" for stack in stacks[len(node.operands) :])
            return [f"got = np.concatenate([{flat}], -1)", "want = np.nan_to_num(got, posinf=0, neginf=0)"]
        lines = [inspect.getsource(function).rstrip() for function in _with_helpers(self._equations)]
        return [*lines, f"got, want, _ = {call(self.kind, *stacks, **self._options)}[{equation!r}]"]

    def unusual(self, node: Node, operands: Sequence[Enclosure]) -> list[str]:
        format = DTYPES[node.operands[0].type.dtype].format
        values = self.read_of(*self._stacked(node, [x.value for x in operands]))
        if not format or not all(x.size and np.isfinite(x).all() for x in values):
            return []
        sizes = equations.largest(self.matrix(*values))
        found = {
            "very large entries": (sizes > format.largest**0.25).any(),
            "very small entries": ((sizes > 0) & (sizes < format.tiny**0.25)).any(),
            "a singular or ill-conditioned matrix": (self.condition_of(*values) > _ILL_CONDITIONED).any(),
        }
        return [words for words, holds in found.items() if holds]

    @property
    def _equations(self) -> Callable[..., dict[str, Any]]:
        return getattr(equations, self.kind)

    @property
    def _options(self) -> dict[str, Any]:
        """Those of its fields that its equations ask for."""
        return {name: getattr(self, name) for name in inspect.getfullargspec(self._equations).kwonlyargs}

    def _count(self, first: Type) -> int:
        return math.prod(first.shape[: first.rank - self.cores[0]])

    def _stacked(self, node: Node, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        first = node.operands[0].type
        return [x.reshape(self._count(first), *x.shape[first.rank - self.cores[0] :]) for x in arrays]


def singular_values(a: np.ndarray) -> np.ndarray:
    return np.linalg.svd(a, compute_uv=False)


def condition(a: np.ndarray) -> np.ndarray:
    """Of each matrix. It is infinite for one of zeros."""
    values = singular_values(a)
    return np.divide(values[..., 0], values[..., -1], out=np.full(len(a), np.inf), where=values[..., -1] > 0)


def has_nan(*stacks: np.ndarray) -> np.ndarray:
    return np.any([np.isnan(x).reshape(len(x), -1).any(-1) for x in stacks], 0)


def or_identity(a: np.ndarray, keeps: np.ndarray) -> np.ndarray:
    """NumPy's solvers raise for a whole stack if they fail on one matrix."""
    return np.where(keeps[:, None, None], a, np.eye(a.shape[-1]))


def _where(keeps: np.ndarray, stack: np.ndarray) -> np.ndarray:
    return stack if keeps.all() else np.where(keeps.reshape(-1, *[1] * (stack.ndim - 1)), stack, 0)


def _with_helpers(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """Those of `equations` that it calls come first."""
    source = inspect.getsource(function).partition("\n")[2]
    called = [x for name, x in vars(equations).items() if inspect.isfunction(x) and _calls(source, name)]
    return list(dict.fromkeys([*(each for helper in called for each in _with_helpers(helper)), function]))


def _calls(source: str, name: str) -> bool:
    return bool(re.search(rf"(?<![.\w]){name}\(", source))
