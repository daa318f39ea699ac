"""Runs a user's kernel, and watches what it does to memory besides returning its results."""

import contextlib
import dataclasses
import functools
import inspect
import linecache
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from opsuite import internals
from opsuite.cases.case import Case
from opsuite.cases.limits import is_large, restores_a_size
from opsuite.cases.script import Script, render
from opsuite.oracle.fills import Arrays
from opsuite.program.dtypes import DTYPES
from opsuite.protocol.requests import CompilerOptions
from opsuite.results import symptoms
from opsuite.results.outcome import Outcome, Trace
from opsuite.subjects.executable import CaseExecutable, Results, fetched
from opsuite.subjects.interpreter import tpu_interpreter

# What the interpreter raises on purpose. Anything else is something that it cannot do.
_ITS_CHECKS = re.compile(r"Out-of-bounds|RACE DETECTED|Revisited block|Deadlock|A copy was started")
_ACCESS = re.compile(r"(read|write) of .* from [()\d, ]+, (?:(\S.*\.py):(\d+)|pallas_call)")
# An interpreted kernel spends its time in Python, so its compiled part need not be fast. And XLA's simplifier would
# make a select of a product with a mask, which hides a NaN that a TPU lets through.
_WHEN_INTERPRETED = {"xla_backend_optimization_level": 0, "xla_disable_hlo_passes": "algsimp"}


@dataclasses.dataclass(eq=False)
class Explained(Exception):
    outcome: Outcome


class KernelExecutable(CaseExecutable):
    def __init__(self, case: Case, members: Mapping[str, Any], options: CompilerOptions, interpret_mode: Any):
        """`interpret_mode` is the one that a test has in force."""
        super().__init__(case, members, options)
        self._members = members
        self._options = options
        self._mode = interpret_mode
        self._is_interpreted = False
        self._written: list[str] = []
        self._failures: list[internals.CallbackFailure] = []

    @contextlib.contextmanager
    def defined(self, arrays: Arrays) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(interpreting(self._failures))
            if self._mode:
                from jax.experimental.pallas import tpu

                stack.enter_context(tpu.force_tpu_interpret_mode(self._mode))
            stack.enter_context(super().defined(arrays))
            yield

    def lower(self, arrays: Arrays) -> None:
        traced = self._jitted().trace(*self._place(arrays))
        calls = []
        with contextlib.suppress(AttributeError):  # An older JAX describes them otherwise.
            calls = internals.pallas_calls(traced.jaxpr)
        self._is_interpreted = any(call.is_interpreted_as_tpu for call in calls)
        if self._is_interpreted and restores_a_size(self._case) and is_large(self._case):
            raise Explained(Outcome("skipped", "too large for the TPU interpreter"))
        self._written = [self._case.plan.parameters[slot] for call in calls for slot in call.written_arguments]
        self._lowered = traced.lower()

    def compile(self) -> None:
        self._run = self._lowered.compile(_WHEN_INTERPRETED if self._is_interpreted else None)

    def results(self, arrays: Arrays) -> list[Results]:
        if self._written:
            raise _changed(self._written[0], "writes to")
        try:
            return super().results(arrays) if self._case.kinds else self._on_own_buffers(arrays)
        except Exception:
            if not self._failures:
                raise
            failure = self._failures[0]
            self._failures.clear()
            internals.reset_interpreter()
            raise Explained(_outcome_of(failure)) from None

    def _on_own_buffers(self, arrays: Arrays) -> list[Results]:
        """An allocator tends to hand out what was freed last, so the results start as garbage."""
        placed = {name: jax.device_put(np.array(arrays[name])) for name in self._case.plan.parameters}
        for node in self._case.plan.reference.outputs:
            garbage = np.full(node.type.size * DTYPES[node.type.dtype].numpy.itemsize, 0xFF, np.uint8)
            jax.device_put(garbage).block_until_ready().delete()
        results = fetched(self._run(*placed.values()))
        for name, array in placed.items():
            if np.asarray(array).tobytes() != arrays[name].tobytes():
                raise _changed(name, "changes")
        return results

    def for_a_reproducer(self) -> Script:
        """With the interpreter, unless the kernel is known to do without it."""
        if not _may_be_interpreted():
            return self._script
        inputs = self._case.plan.reference.inputs
        arrays = {name: np.ones(spec.type.shape, DTYPES[spec.type.dtype].numpy) for name, spec in inputs.items()}
        with contextlib.suppress(Exception), self.defined(arrays):
            self.lower(arrays)
            if not self._is_interpreted and not self._mode:
                return self._script
        script = render(self._case.plan, self._members, {**_WHEN_INTERPRETED, **self._options})
        lines = ["import contextlib", inspect.getsource(tpu_interpreter), script.definitions]
        if self._mode:
            lines.append("from jax.experimental.pallas import tpu")
            lines.append(f"tpu.set_tpu_interpret_mode({_source_of(self._mode)})")
        scope = ", ".join(filter(None, ["tpu_interpreter()", self._script.scope]))
        return Script("\n".join(lines), self._script.arguments, scope)


@contextlib.contextmanager
def interpreting(failures: list[internals.CallbackFailure]) -> Iterator[None]:
    if not _may_be_interpreted():
        yield
        return
    with tpu_interpreter(), internals.direct_callbacks(failures):
        yield


def _may_be_interpreted() -> bool:
    return "jax._src.pallas.pallas_call" in sys.modules and jax.default_backend() == "cpu" and _has_interpreter()


@functools.cache
def _has_interpreter() -> bool:
    """An older JAX lacks some of the names that it needs."""
    try:
        with tpu_interpreter():
            return True
    except (ImportError, AttributeError, TypeError):
        return False


def _source_of(mode: Any) -> str:
    if not dataclasses.is_dataclass(mode):
        return repr(mode)
    fields = (f"{name}={value!r}" for name, value in vars(mode).items() if type(value) in (bool, int, str))
    return f"tpu.InterpretParams({', '.join(fields)})"


def _changed(name: str, verb: str) -> Explained:
    summary = f"the kernel {verb} its argument {name}, which is not aliased to a result"
    return Explained(Outcome("error", summary, summary, True, "running"))


def _outcome_of(failure: internals.CallbackFailure) -> Outcome:
    """The interpreter's message, with the kernel's lines. Their text tells two faults apart, wherever they move."""
    message = str(failure.error).strip()
    if not _ITS_CHECKS.match(message):
        summary = f"the TPU interpreter cannot run it: {symptoms.first_line(failure.error)}"
        return Outcome("unsupported", summary, symptoms.normalised(summary), stage="running")
    head = message.splitlines()[0]
    places = [failure.place] if failure.place else []
    if accesses := _ACCESS.findall(message):
        places = [(file, int(line)) for _, file, line in accesses if file]
        words = (
            f"{verb} at {Path(file).name}:{line}" if file else f"{verb} of a block" for verb, file, line in accesses
        )
        where = " and ".join(words)
    else:
        where = "".join(f"{Path(file).name}:{line}" for file, line in places)
    if not where and not head.startswith(("Deadlock", "A copy was started")):
        where = "a block"
    summary = f"{where}: {head}" if where else head
    # Which side of a race comes first varies with the data.
    lines = sorted({linecache.getline(file, line).strip() for file, line in places})
    kind = re.split(r" of \(|:| \(| in iteration", head)[0]
    symptom = symptoms.without_paths(" at ".join([kind, *(line[:80] for line in lines)]))
    return Outcome("error", summary[:400], symptom, True, "running", Trace(symptoms.without_paths(message[:2500])))
