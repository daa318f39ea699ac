"""A user's whole program in the worker: a Python function with its arguments, or the text of a module."""

import contextlib
import dataclasses
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.formats.text import read_text
from opsuite.importer import admission
from opsuite.importer.tracing import module_arguments
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.compare import outside
from opsuite.oracle.fills import Arrays
from opsuite.program.block import Block
from opsuite.program.constant import text_of
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.graph import Program
from opsuite.program.promises import Device
from opsuite.protocol.requests import CompilerOptions, Outline
from opsuite.results.symptoms import first_line, without_paths
from opsuite.subjects.executable import Executable, ModuleExecutable, Results, fetched

_LONGEST_TEXT = 1 << 31
# A finding keeps so many given values, and so long a module.
_STORED_ELEMENTS, _STORED_TEXT = 200_000, 2_000_000


class UserProgram:
    def __init__(self, name: str, defined: Any = None):
        """`defined` has `function` and `args`. Without it, `name` is a file of StableHLO or HLO."""
        self._function: _Function | None = None
        if defined:
            self._function = _Function(name, defined)
            admitted = admission.of_lowered(name, self._function.lowered)
            given = self._function.given(admitted.imported.program)
        else:
            admitted = admission.of_text(name, read_text(Path(name), _LONGEST_TEXT))
            given = {}
        self._imported = admitted.imported
        self._text = admitted.text
        self._devices = admitted.devices
        if not self._imported.program.outputs:
            self._imported.program.outputs = [each.value for each in self._imported.expectations]
        if not self._imported.program.outputs:
            raise InputError(f"{name}: it has no result")
        self.given: Arrays = given | self._imported.given

    def outline(self) -> Outline:
        program, mesh = self._imported.program, self._imported.mesh
        steps, kept = Graph(**Block.fields_of(program, keep_inputs=True), mesh=mesh), None
        if sum(array.size for array in self.given.values()) <= _STORED_ELEMENTS:
            inputs = tuple(
                dataclasses.replace(x, values=text_of(self.given[x.name], x.dtype) or None)
                if x.name in self.given
                else x
                for x in steps.inputs
            )
            kept = Case(dataclasses.replace(steps, inputs=inputs, module=self._stored_module()))
        return Outline(Case(steps), kept, self._disagreement(), self._devices)

    def _stored_module(self) -> str:
        text = self._function.lowered.as_text() if self._function else self._text
        if len(text) > _STORED_TEXT:
            return ""
        return without_paths(admission.standalone(text) if self._function else text)

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return (
            _FunctionExecutable(case, self._function) if self._function else ModuleExecutable(case, self._text, options)
        )

    def _disagreement(self) -> str:
        """Between the values that the file expects and the reference."""
        program, imported = self._imported.program, self._imported
        if not imported.expectations or imported.given.keys() != program.inputs.keys():
            return ""
        values = {x: Enclosure.of(imported.given[x.name], x.type.dtype) for x in program.arguments}
        for each in imported.expectations:
            with contextlib.suppress(Endless), np.errstate(all="ignore"):
                Evaluation(Device()).extend(program.needed([each.value, each.expected]), values)
                ours, theirs, format = values[each.value], values[each.expected], DTYPES[each.value.type.dtype].format
                if format:
                    own_error = {"close": 6 * format.roundoff * theirs.magnitude + format.tiny, "almost_eq": 1e-3}
                    ours = ours.widened(theirs.radius + own_error.get(each.check, 0.0))
                if ours.value.shape == theirs.value.shape and (wrong := outside(theirs.value, ours)).any():
                    index = tuple(np.argwhere(wrong)[0].tolist())
                    own = ours.value[index]
                    return f"the file expects {theirs.value[index]} at {list(index)}, and the reference {own}"
        return ""


class _Function:
    def __init__(self, name: str, defined: Any):
        function, args = defined.function, defined.args
        if not callable(function) or not isinstance(args, tuple | list):
            raise InputError(f"{name}: `function` must be a function, and `args` a tuple of its arguments")
        self.leaves = jax.tree.leaves(tuple(args))
        try:
            self.lowered = (function if hasattr(function, "lower") else jax.jit(function)).lower(*args)
        except Exception as error:
            own = [
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if Path(frame.filename).name == Path(name).name
            ]
            raise InputError(
                f"{name}{f':{own[-1].lineno}' if own else ''}: JAX cannot lower it: {first_line(error)}"
            ) from None
        # Static arguments are no part of the lowered function's own.
        self._traced = _traced_leaves(tuple(args), self.lowered.in_tree)
        self._sources = module_arguments(self.lowered, self._traced)

    def given(self, program: Program) -> dict[str, np.ndarray]:
        """The values of the module's arguments. Those that JAX made of constants stay as they are on every fill."""
        given = {}
        for node, source in zip(program.arguments, self._sources):
            value = self.leaves[source] if isinstance(source, int) else source
            if not isinstance(source, int):
                program.inputs[node.name] = dataclasses.replace(program.inputs[node.name], constant="data")
            if not isinstance(value, jax.ShapeDtypeStruct):
                value = jax.random.key_data(value) if _is_key(value) else value
                given[node.name] = np.asarray(value).astype(DTYPES[node.type.dtype].numpy, copy=False)
        return given

    def arguments(self, arrays: list[np.ndarray]) -> list[Any]:
        """For the compiled function, from those of the module."""
        own = {source: array for source, array in zip(self._sources, arrays) if isinstance(source, int)}
        leaves = []
        for index in self._traced:
            leaf = self.leaves[index]
            if index in own:
                kind = jax.random.key_impl(leaf) if _is_key(leaf) and isinstance(leaf, jax.Array) else None
                value = jax.random.wrap_key_data(own[index], impl=kind) if _is_key(leaf) else own[index]
            else:
                value = jax.numpy.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, jax.ShapeDtypeStruct) else leaf
            placed = getattr(leaf, "sharding", None) if getattr(leaf, "committed", True) else None
            leaves.append(
                value.item()
                if isinstance(leaf, int | float | complex) and index in own
                else jax.device_put(value, placed)
            )
        return list(self.lowered.in_tree.unflatten(leaves)[0])


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _traced_leaves(args: tuple[Any, ...], traced: Any) -> list[int]:
    """The places, among the leaves of all arguments, of those that are not static."""
    wanted, found, start = traced.children()[0].children(), list[int](), 0
    for position, (leaves, tree) in enumerate(map(jax.tree.flatten, args)):
        spare = len(args) - position > len(wanted)
        if wanted and tree == wanted[0] and not (spare and not all(hasattr(leaf, "shape") for leaf in leaves)):
            found, wanted = [*found, *range(start, start + len(leaves))], wanted[1:]
        start += len(leaves)
    return found


class _FunctionExecutable(Executable):
    def __init__(self, case: Case, function: _Function):
        self._case, self._function, self._lowered, self._source = case, function, function.lowered, ""

    @contextlib.contextmanager
    def defined(self, arrays: Arrays) -> Iterator[None]:
        yield

    def lower(self, arrays: Arrays) -> Any:
        return self._lowered

    def results(self, arrays: Arrays) -> list[Results]:
        returned = self._run(*self._function.arguments([arrays[name] for name in self._case.plan.forward.inputs]))
        return fetched(tuple(jax.random.key_data(x) if _is_key(x) else x for x in jax.tree.leaves(returned)))
