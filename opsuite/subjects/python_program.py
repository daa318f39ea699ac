"""A whole program in Python: a function, and its arguments."""

import dataclasses
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.importer import admission
from opsuite.internals import compile_settings, module_arguments
from opsuite.oracle.fills import Arrays
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Program
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.target import Target
from opsuite.results.symptoms import first_line
from opsuite.subjects.executable import Executable, Results, fetched
from opsuite.subjects.program import WholeProgram

_JITTED: Any = type(jax.jit(abs))


def is_program(namespace: Any) -> bool:
    return hasattr(namespace, "function") and hasattr(namespace, "args")


class PythonProgram(WholeProgram):
    def __init__(self, name: str, namespace: Any):
        self._function = _Function(name, namespace)
        admitted = admission.of_lowered(name, self._function.lowered)
        super().__init__(name, admitted, self._function.given(admitted.imported.program))

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if not target.whole or target.form == "text":
            return None
        if not is_program(namespace):
            raise InputError(f"{target.shown} must define `function` and `args`")
        return cls(target.shown, namespace)

    def module(self) -> str:
        return admission.standalone(self._function.lowered.as_text())

    @property
    def compile_settings(self) -> dict[str, Any]:
        return compile_settings(self._function.lowered)

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return _FunctionExecutable(case, self._function)


class _Function:
    def __init__(self, name: str, defined: Any):
        function = defined.function
        args = defined.args
        if not callable(function) or not isinstance(args, tuple | list):
            raise InputError(f"{name}: `function` must be a function, and `args` a tuple of its arguments")
        if not isinstance(function, _JITTED):
            function, args = _on_arrays(function, tuple(args))
        self.leaves = jax.tree.leaves(tuple(args))
        try:
            self.lowered = function.lower(*args)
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


def _on_arrays(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The function under `jax.jit`, and its arguments. Other leaves than arrays and numbers stay as they are.

    Under a library's own wrapper around `jit`, such as Equinox's, so do numbers.
    """
    leaves, tree = jax.tree.flatten(args)
    numbers = () if hasattr(function, "lower") else (int, float, complex)
    traced = [index for index, leaf in enumerate(leaves) if hasattr(leaf, "dtype") or isinstance(leaf, numbers)]

    def on_arrays(*arrays: Any) -> list[Any]:
        given = dict(zip(traced, arrays))
        results = function(*tree.unflatten([given.get(index, leaf) for index, leaf in enumerate(leaves)]))
        return [leaf for leaf in jax.tree.leaves(results) if hasattr(leaf, "dtype") or isinstance(leaf, numbers)]

    on_arrays.__name__ = getattr(function, "__name__", "function")
    return jax.jit(on_arrays), tuple(leaves[index] for index in traced)


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _traced_leaves(args: tuple[Any, ...], traced: Any) -> list[int]:
    """The places, among the leaves of all arguments, of those that are not static."""
    wanted = traced.children()[0].children()
    found = list[int]()
    start = 0
    for position, (leaves, tree) in enumerate(map(jax.tree.flatten, args)):
        spare = len(args) - position > len(wanted)
        if wanted and tree == wanted[0] and not (spare and not all(hasattr(leaf, "shape") for leaf in leaves)):
            found = [*found, *range(start, start + len(leaves))]
            wanted = wanted[1:]
        start += len(leaves)
    return found


class _FunctionExecutable(Executable):
    def __init__(self, case: Case, function: _Function):
        self._case = case
        self._function = function

    def stablehlo(self) -> str:
        return self._function.lowered.as_text()

    def compile(self) -> None:
        self._run = self._function.lowered.compile()

    def results(self, arrays: Arrays) -> list[Results]:
        returned = self._run(*self._function.arguments([arrays[name] for name in self._case.plan.forward.inputs]))
        return fetched(tuple(jax.random.key_data(x) if _is_key(x) else x for x in jax.tree.leaves(returned)))
