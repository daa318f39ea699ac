"""A whole program in Python: a function, and its arguments."""

import dataclasses
import linecache
import re
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jax.extend.core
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
from opsuite.subjects.shipped_function import JITTED


def is_program(namespace: Any) -> bool:
    return hasattr(namespace, "function") and hasattr(namespace, "args")


class PythonProgram(WholeProgram):
    def __init__(self, name: str, function: "Function"):
        self._function = function
        admitted = admission.of_lowered(name, function.lowered)
        super().__init__(name, admitted, self._function.given(admitted.imported.program))

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if not target.whole or target.form == "text":
            return None
        return cls(target.shown, Function.of(target.shown, namespace))

    @property
    def leaves(self) -> list[int | None]:
        return [source if isinstance(source, int) else None for source in self._function.sources]

    @property
    def _result_names(self) -> list[str]:
        return self._function.result_names

    @property
    def _home(self) -> str:
        """Where `function` is defined. It may be one of JAX's own."""
        lines = enumerate(linecache.getlines(self._name), 1)
        numbers = [number for number, text in lines if re.match(r"(def )?function\b", text)]
        return f"{Path(self._name).name}:{numbers[-1]}" if numbers else ""

    def module(self) -> str:
        return admission.standalone(self._function.lowered.as_text())

    @property
    def compile_settings(self) -> dict[str, Any]:
        return compile_settings(self._function.lowered)

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return FunctionExecutable(case, self._function)


class Function:
    """A user's function, as one of the leaves of its arguments that JAX traces."""

    def __init__(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]):
        self._function = function
        self._every_leaf, self._tree = jax.tree.flatten(args)
        try:
            if isinstance(function, JITTED):
                self._trace = function.trace(*args)
                self.lowered = self._trace.lower()
                self._traced = _traced_leaves(args, self.lowered.in_tree)
                self._paths = [path for path, _ in jax.tree_util.tree_leaves_with_path(self.lowered.out_info)]
            else:
                self._traced = [index for index, leaf in enumerate(self._every_leaf) if self._is_traced(leaf)]
                self._trace = jax.jit(self.on_leaves).trace(*self.leaves)
                self.lowered = self._trace.lower()
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).name == Path(name).name]
            line = f":{own[-1].lineno}" if own else ""
            raise InputError(f"{name}{line}: JAX cannot lower it: {first_line(error)}") from None
        self.sources = module_arguments(self.lowered, range(len(self._traced)))
        """For each argument of the module: its leaf, or the constant that JAX passes there."""
        owners = [position for position, arg in enumerate(args) for _ in jax.tree.leaves(arg)]
        self.owners = [owners[index] for index in self._traced]
        """For each leaf, the argument that it is part of."""

    @classmethod
    def of(cls, name: str, namespace: Any) -> Self:
        if not is_program(namespace):
            raise InputError(f"{name} must define `function` and `args`")
        if not callable(namespace.function) or not isinstance(namespace.args, tuple | list):
            raise InputError(f"{name}: `function` must be a function, and `args` a tuple of its arguments")
        return cls(name, namespace.function, tuple(namespace.args))

    @property
    def leaves(self) -> list[Any]:
        return [self._every_leaf[index] for index in self._traced]

    def _is_traced(self, leaf: Any) -> bool:
        """A library's own wrapper around `jit`, such as Equinox's, takes numbers as static."""
        is_wrapper = hasattr(self._function, "lower") and not isinstance(self._function, JITTED)
        return hasattr(leaf, "dtype") or (isinstance(leaf, int | float | complex) and not is_wrapper)

    def on_leaves(self, *leaves: Any) -> list[Any]:
        """The leaves of its results."""
        given = dict(zip(self._traced, leaves))
        args = self._tree.unflatten([given.get(index, leaf) for index, leaf in enumerate(self._every_leaf)])
        results = jax.tree_util.tree_leaves_with_path(self._function(*args))
        self._paths = [path for path, leaf in results if self._is_traced(leaf)]
        return [leaf for _, leaf in results if self._is_traced(leaf)]

    def as_traced(self, *leaves: Any) -> list[Any]:
        """The same from the operations that JAX traced, with none of the function's Python."""
        return jax.extend.core.jaxpr_as_fun(self._trace.jaxpr)(*leaves)

    @property
    def result_names(self) -> list[str]:
        return [f"result{jax.tree_util.keystr(path)}" for path in self._paths]

    def given(self, program: Program) -> dict[str, np.ndarray]:
        """The values of the module's arguments. Those that JAX made of constants stay as they are on every fill."""
        given = {}
        leaves = self.leaves
        for node, source in zip(program.arguments, self.sources):
            value = leaves[source] if isinstance(source, int) else source
            if not isinstance(source, int):
                program.inputs[node.name] = dataclasses.replace(program.inputs[node.name], constant="data")
            if not isinstance(value, jax.ShapeDtypeStruct):
                given[node.name] = np.asarray(plain(value)).astype(DTYPES[node.type.dtype].numpy, copy=False)
        return given

    def placed(self, arrays: Sequence[np.ndarray]) -> list[Any]:
        """Its leaves on their devices, from the arguments of the module."""
        own = {source: array for source, array in zip(self.sources, arrays) if isinstance(source, int)}
        leaves = []
        for index, leaf in enumerate(self.leaves):
            if index in own:
                kind = jax.random.key_impl(leaf) if _is_key(leaf) and isinstance(leaf, jax.Array) else None
                value = jax.random.wrap_key_data(own[index], impl=kind) if _is_key(leaf) else own[index]
            else:
                value = jax.numpy.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, jax.ShapeDtypeStruct) else leaf
            sharding = getattr(leaf, "sharding", None) if getattr(leaf, "committed", True) else None
            is_number = isinstance(leaf, int | float | complex) and index in own
            leaves.append(value.item() if is_number else jax.device_put(value, sharding))
        return leaves


def plain(array: Any) -> Any:
    """A random key as its data."""
    return jax.random.key_data(array) if _is_key(array) else array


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


class FunctionExecutable(Executable):
    def __init__(self, case: Case, function: Function):
        self._case = case
        self._function = function

    def stablehlo(self) -> str:
        return self._function.lowered.as_text()

    def compile(self) -> None:
        self._compiled = self._function.lowered.compile()

    def _run(self, leaves: list[Any]) -> Any:
        return self._compiled(*self._function.lowered.in_tree.unflatten(leaves)[0])

    def results(self, arrays: Arrays) -> list[Results]:
        returned = self._run(self._function.placed([arrays[name] for name in self._case.plan.forward.inputs]))
        return fetched(tuple(map(plain, jax.tree.leaves(returned))))
