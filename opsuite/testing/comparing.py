"""The oracle, for a property that runs the code under test itself."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.device import backend
from opsuite.errors import CannotRun, InputError
from opsuite.importer import references
from opsuite.oracle import fills as oracle
from opsuite.oracle.compare import Comparison, compare, type_mismatch
from opsuite.oracle.evidence import mismatch_in
from opsuite.oracle.tightness import INFINITELY_FAR, deviation, largest_finite, unjudged
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Program
from opsuite.program.promises import Device, Liberties
from opsuite.program.types import Type
from opsuite.protocol.settings import Settings
from opsuite.testing.failures import WrongResult, wrong_result

# Of each value along a reference: its float64 copy, its bounds, and what working those out takes.
_BYTES_AN_ELEMENT = 40


class Fill:
    """One set of a case's arrays."""

    def __init__(self, fills: oracle.Fills, fill: oracle.Fill):
        self._fills = fills
        self._fill = fill
        self.name = fill.name
        self.args = tuple(fill.arrays[name] for name in fills.program.inputs)
        """The operands, and then any further inputs of the case's context."""

    def __repr__(self) -> str:
        return f"<the {self.name} fill>"

    @property
    def expected(self) -> np.ndarray | tuple[np.ndarray, ...]:
        """The exact result, rounded once to its dtype; or several."""
        with np.errstate(all="ignore"):
            arrays = tuple(x.numbers.astype(DTYPES[x.dtype].numpy) for x in self._fill.evaluation.results)
        return arrays if arrays[1:] else arrays[0]

    def assert_close(self, got: Any) -> None:
        """Raises `WrongResult` unless each element of `got` is one that a right implementation may give."""
        __tracebackhide__ = True
        _compared(self._fills, self._fill, got)


def fills(case: Case) -> Iterator[Fill]:
    """Each set of arrays that `check` would run the case on, with the bounds of the backend that JAX has here."""
    if not isinstance(case, Case) or not case.plan.has_results:
        raise InputError(f"fills takes a Case of one of opsuite's own operators, and not {case!r:.100}")
    every = oracle.Fills.of(case, _device())
    return (Fill(every, fill) for fill in every)


def assert_close(got: Any, reference: Callable[..., Any], /, *args: Any, operand_bits: int | None = None) -> None:
    """Raises `WrongResult` unless a kernel that computes `reference(*args)` may give `got`.

    `reference` is plain JAX, which is read as steps and evaluated in NumPy. Raises `CannotRun` where the bounds
    say too little, and `got` is not next to the exact result either.
    """
    __tracebackhide__ = True
    leaves, tree = jax.tree.flatten(args)
    arrays = [np.asarray(jax.numpy.asarray(leaf)) for leaf in leaves]
    types = [Type(array.shape, array.dtype.name) for array in arrays]
    read = references.read(lambda *leaves: reference(*tree.unflatten(leaves)), types)
    if read.keys and isinstance(got, Mapping) and set(got) != set(read.keys):
        raise WrongResult(f"the result has the keys {list(got)}, not {list(read.keys)}")
    program = read.steps.program
    _require_memory(program)
    device = dataclasses.replace(_device(), liberties=Liberties.of(program.data_types, operand_bits))
    every = oracle.Fills(program, 0, device, given=dict(zip(program.inputs, arrays)))
    fill = every.on_given()
    comparisons = _compared(every, fill, got)
    assert device.liberties
    largest_input = max((largest_finite(array) for array in arrays), default=0.0)
    for position, comparison in enumerate(comparisons):
        if count := unjudged(comparison, fill.evaluation.results[position], device.liberties, largest_input):
            raise CannotRun(_cannot_judge(comparison, position, count))


def _require_memory(program: Program) -> None:
    """The oracle runs in the caller's process, which the system would kill without a word."""
    needed = _BYTES_AN_ELEMENT * sum(node.type.size for node in program.everywhere()) / 1e9
    has = Settings(workers=1).memory_limit
    if needed > has:
        raise CannotRun(
            f"the reference would take about {needed:.3g} GB of memory, where {has:.3g} GB can be spared. "
            "Compare a part of the batch at a time"
        )


def _compared(every: oracle.Fills, fill: oracle.Fill, got: Any) -> list[Comparison]:
    """One for each result. Raises `WrongResult` for the first that is wrong."""
    __tracebackhide__ = True
    results = [np.asarray(leaf) for leaf in jax.tree.leaves(got)]
    if misshapen := type_mismatch(every, results):
        raise WrongResult(misshapen[1])
    comparisons = []
    for position, result in enumerate(results):
        comparison = compare(every, fill, result, position)
        if comparison.verdict == "wrong":
            raise wrong_result(mismatch_in(every, fill, comparison, position), len(results))
        comparisons.append(comparison)
    return comparisons


def _cannot_judge(comparison: Comparison, position: int, count: int) -> str:
    share = deviation(comparison)
    distance = f"up to {share:.2g} of its largest element" if share < INFINITELY_FAR else "a NaN, an infinity or a zero"
    return (
        f"cannot judge result {position}: the bounds are too wide for {count} of its {comparison.bound.size} elements, "
        f"and it differs from the float64 reference by {distance}. Compare a smaller part, such as one layer, "
        "or use arguments on which the reference is finite and cancels less"
    )


def _device() -> Device:
    return dataclasses.replace(backend.oracle_device(), has_target=True)
