"""Judges the steps that define residuals, where their results reach those of the program by moves alone."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.oracle.compare import Comparison
from opsuite.oracle.evidence import Mismatch, mismatch_of
from opsuite.oracle.expression import literal
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.pattern import NOISE, Look, Pattern
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Move
from opsuite.program.residual import Implicit, Residual
from opsuite.steps.arithmetic import Unchanged
from opsuite.steps.equations import norm

_WIDE = {"float": "float", "complex": "complex"}
# The other patterns speak of the order of a result's own elements.
_TELLING = (Look.NAN, Look.INFINITE, Look.ZERO, Look.SCALED)


@dataclasses.dataclass(frozen=True)
class _Copy:
    """Where a value stands among the program's results."""

    position: int
    places: np.ndarray
    """The flat index of each of its elements."""


@dataclasses.dataclass(frozen=True)
class _Exposed:
    node: Node
    step: Implicit
    copies: Sequence[_Copy]
    """One for each of the step's results."""


class Residuals:
    def __init__(self, fills: Fills):
        self._fills = fills
        self._exposed = list(_exposed(fills.program))
        self.unjudged = 0
        """How many matrices, of those that it has seen, nothing was promised of."""
        self.error = 0.0
        self.allowance = 0.0
        """Both are of the widest equation so far, as shares of its size."""

    def mismatch(self, fill: Fill, results: Sequence[np.ndarray]) -> Mismatch | None:
        """Of the first equation that the results break."""
        for number, each in enumerate(self._exposed):
            nodes = each.node.results
            own = [widen(np.ravel(results[x.position])[x.places], y.type.dtype) for x, y in zip(each.copies, nodes)]
            operands = [fill.evaluation.values[x] for x in each.node.operands]
            with np.errstate(all="ignore"):
                residuals = each.step.residuals(each.node, self._fills.device, operands, own)
                for residual in residuals:
                    if found := _mismatch(residual, each.node.type.dtype):
                        position = each.copies[0].position
                        return dataclasses.replace(
                            found, fill=fill.name, unusual=fill.unusual, result=position, step=number
                        )
                    self._measure(residual)
            is_judged = np.isfinite(residuals[0].allowed) if residuals else np.zeros(0, bool)
            self.unjudged += int((~is_judged).sum())
            if 2 * is_judged.sum() >= is_judged.size > 0:
                for copy in each.copies:
                    self._fills.note_residual(copy.position)
        return None

    def _measure(self, residual: Residual) -> None:
        size = norm(residual.want)
        telling = np.isfinite(residual.allowed) & (size > 0)
        allowance = float((residual.allowed / size)[telling].max(initial=0))
        if self.allowance < allowance < 1:
            self.allowance = allowance
            self.error = float((norm(residual.got - residual.want) / size)[telling].max())

    def source(self, fill: Fill, mismatch: Mismatch) -> list[str]:
        """Lines of a script that bind `got` and `want` to the sides of the broken equation, given `result`."""
        each = self._exposed[mismatch.step]
        arrays = []
        for operand in each.node.operands:
            while isinstance(operand.step, Unchanged) and not operand.step.computes:
                (operand,) = operand.operands
            if operand.step:
                arrays.append(literal(fill.evaluation.values[operand].value, operand.type.dtype, _wide(operand)))
            else:
                arrays.append(f"{operand.name}.astype({_wide(operand)})")
        outputs = self._fills.program.outputs
        for copy, node in zip(each.copies, each.node.results):
            source = f"np.asarray(result[{copy.position}])" if outputs[1:] else "np.asarray(result)"
            if not np.array_equal(copy.places.ravel(), np.arange(outputs[copy.position].type.size)):
                source += f".ravel()[{literal(copy.places, 'int64', 'int')}]"
            arrays.append(f"{source}.astype({_wide(node)})")
        return each.step.residual_source(each.node, mismatch.equation, arrays)


def _wide(node: Node) -> str:
    return _WIDE.get(node.type.kind, "int")


def _mismatch(residual: Residual, dtype: str) -> Mismatch | None:
    got = residual.got + 0.0
    want = residual.want + 0.0
    allowed = residual.allowed[:, None, None]
    distance = np.nan_to_num(abs(got - want), nan=np.inf, posinf=np.inf)
    sums = distance.sum(-2, keepdims=True)
    if (sums <= allowed).all():
        return None
    bound = np.broadcast_to(allowed / got.shape[-2], got.shape)
    wrong = (sums > allowed) & (distance > bound)
    found = mismatch_of(Comparison("wrong", got, want, bound, wrong), dtype if DTYPES[dtype].inexact else "float64")
    pattern = found.pattern if found.pattern and found.pattern.look in _TELLING else None
    is_inexact = bool(bound[wrong].all())
    if is_inexact and distance[wrong].max() < NOISE * abs(want[wrong.any((-2, -1))]).max():
        pattern = Pattern(Look.LOST_PRECISION)
    excess = float(min((sums / allowed)[sums > allowed].max(), 1e300)) if is_inexact else None
    return dataclasses.replace(found, pattern=pattern, equation=residual.equation, excess=excess)


def _exposed(program: Program) -> Iterator[_Exposed]:
    """Moving the elements' own numbers shows where each one went. 0 marks any other element."""
    nodes = program.needed()
    firsts = list(dict.fromkeys(node.results[0] for node in nodes if isinstance(node.step, Implicit)))
    if not firsts:
        return
    results = [result for node in firsts for result in node.results]
    starts = itertools.accumulate((x.type.size for x in results), initial=1)
    own = {x: np.arange(start, start + x.type.size).reshape(x.type.shape) for x, start in zip(results, starts)}
    numbers = dict(own)
    for node in nodes:
        step = node.step
        copies = isinstance(step, Move | Unchanged) and not step.computes
        if copies and any(x in numbers for x in node.operands) and all(map(step.is_data, range(len(node.operands)))):  # type: ignore[union-attr]
            operands = (numbers[x] if x in numbers else np.zeros(x.type.shape, int) for x in node.operands)
            numbers[node] = np.asarray(step.evaluate(*operands))  # type: ignore[union-attr]
    total = 1 + sum(x.type.size for x in results)
    places = {}
    for position, output in enumerate(program.outputs):
        if output in numbers:
            places[position] = np.full(total, -1)
            places[position][numbers[output].ravel()] = np.arange(output.type.size)

    def copy_of(node: Node) -> _Copy | None:
        holders = (position for position in places if node in program.needed([program.outputs[position]]))
        found = (_Copy(position, places[position][own[node]]) for position in holders)
        return next((copy for copy in found if (copy.places >= 0).all()), None)

    for node in firsts:
        assert isinstance(node.step, Implicit)
        found = list(filter(None, map(copy_of, node.results)))
        if len(found) == len(node.results):
            yield _Exposed(node, node.step, found)
