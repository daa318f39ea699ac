"""A whole program that runs otherwise than it stands, for a comparison: eagerly, unsharded, or an example at a time."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.importer import admission
from opsuite.importer.exposing import Exposure
from opsuite.oracle.fills import Arrays
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.target import BatchAxis, Target
from opsuite.results.symptoms import first_line
from opsuite.subjects.executable import Executable, Results, fetched
from opsuite.subjects.module_program import ModuleProgram
from opsuite.subjects.program import WholeProgram
from opsuite.subjects.python_program import Function, FunctionExecutable, PythonProgram, plain


class _Called(FunctionExecutable):
    """It gives the function's results in a way of its own, and compiles as it goes."""

    def __init__(self, case: Case, function: Function, call: Callable[..., Any]):
        super().__init__(case, function)
        self._call = call

    def compile(self) -> None:
        pass

    def _run(self, leaves: list[Any]) -> Any:
        return self._call(*leaves)


class Eager(PythonProgram):
    precedence = -1
    runs_as_listed = False

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        return super().of(target, namespace) if target.way == "eager" else None

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return _Called(case, self._function, functools.partial(_eagerly, self._function.on_leaves))

    def without_python(self, case: Case) -> Executable:
        return _Called(case, self._function, functools.partial(_eagerly, self._function.as_traced))


def _eagerly(function: Callable[..., Any], *leaves: Any) -> list[Any]:
    with jax.disable_jit():
        return list(map(jnp.asarray, function(*leaves)))


class _Batch:
    """A function whose examples lie along some axes. It gives only the results that have a part for each example."""

    def __init__(self, name: str, function: Function, batch: Sequence[BatchAxis]):
        self._function = function
        named = {each.argument: each.axis for each in batch}
        if missing := named.keys() - set(function.owners):
            raise InputError(f"{name}: --batch names argument {min(missing)}, and `args` has no array there")
        self._axes: dict[int, int] = {}
        """Of the leaves that have examples."""
        for index, (leaf, owner) in enumerate(zip(function.leaves, function.owners)):
            if owner in named and not -jnp.ndim(leaf) <= named[owner] < jnp.ndim(leaf):
                raise InputError(f"{name}: argument {owner} holds an array with no axis {named[owner]}")
            if owner in named:
                self._axes[index] = named[owner] % leaf.ndim
        counts = sorted({function.leaves[index].shape[axis] for index, axis in self._axes.items()})
        if len(counts) > 1 or counts[0] < 2:
            raise InputError(f"{name}: the batch axes must have one size of 2 or more, and have {counts}")
        self._count = counts[0]
        self._result_axes = self._results(name)

    def _results(self, name: str) -> dict[int, int]:
        """Along which axis each result grows with the batch."""
        leaves = self._function.leaves
        together = jax.eval_shape(self._function.on_leaves, *leaves)
        try:
            alone = jax.eval_shape(lambda *leaves: self._function.on_leaves(*self._example(leaves, 0)), *leaves)
        except Exception as error:
            raise InputError(f"{name}: it does not take a batch of one: {first_line(error)}") from None
        self._shapes = [result.shape for result in together]
        axes = {}
        for position, (whole, one) in enumerate(zip(together, alone)):
            fitting = [
                axis for axis in range(whole.ndim) if _squeezed(self._part(position, axis)) == _squeezed(one.shape)
            ]
            exact = [axis for axis in fitting if self._part(position, axis) == one.shape]
            if fitting and whole.size == self._count * one.size:
                axes[position] = (exact or fitting)[0]
        if not axes:
            raise InputError(f"{name}: no result has a part for each example; return one, such as the logits")
        return axes

    def _part(self, position: int, axis: int) -> tuple[int, ...]:
        """The shape of one example's part of a result."""
        shape = self._shapes[position]
        return *shape[:axis], shape[axis] // self._count, *shape[axis + 1 :]

    def names(self, are_compared: bool) -> list[str]:
        names = enumerate(self._function.result_names)
        return [name for position, name in names if (position in self._result_axes) == are_compared]

    def _of_one(self, *leaves: Any) -> list[Any]:
        """The function may have squeezed the axis of so small a batch."""
        pairs = zip(self.together(*leaves), self._result_axes.items())
        return [result.reshape(self._part(position, axis)) for result, (position, axis) in pairs]

    def _example(self, leaves: Sequence[Any], number: int) -> list[Any]:
        cut = {i: jax.lax.slice_in_dim(leaves[i], number, number + 1, axis=axis) for i, axis in self._axes.items()}
        return [cut.get(index, leaf) for index, leaf in enumerate(leaves)]

    def together(self, *leaves: Any) -> list[Any]:
        results = self._function.on_leaves(*leaves)
        return [results[position] for position in self._result_axes]

    def alone(self, *leaves: Any) -> list[Any]:
        compiled = jax.jit(self._of_one)
        each = [compiled(*self._example(leaves, number)) for number in range(self._count)]
        return [jnp.concatenate(parts, axis) for parts, axis in zip(zip(*each), self._result_axes.values())]

    def mapped(self, *leaves: Any) -> list[Any]:
        """What `alone` computes, as one program."""

        def one(*leaves: Any) -> list[Any]:
            batch = (jnp.expand_dims(x, self._axes[i]) if i in self._axes else x for i, x in enumerate(leaves))
            return self._of_one(*batch)

        axes = list(self._result_axes.values())
        results = jax.vmap(one, [self._axes.get(index) for index in range(len(leaves))], axes)(*leaves)
        return [jax.lax.collapse(result, axis, axis + 2) for result, axis in zip(results, axes)]


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


class Batched(PythonProgram):
    """Its examples all together, or each alone."""

    precedence = -1
    _batch: _Batch

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if not target.batch:
            return None
        function = Function.of(target.shown, namespace)
        batch = _Batch(target.shown, function, target.batch)
        is_alone = target.way == "each example alone"
        listed = batch.mapped if is_alone else batch.together
        program = cls(target.shown, Function(target.shown, listed, tuple(function.leaves)))
        program._batch = batch
        program.runs_as_listed = not is_alone
        if left_out := batch.names(are_compared=False):
            more = f" and {len(left_out) - 1:,} more" if left_out[1:] else ""
            program.notes = (f"{left_out[0]}{more} had no part for each example, and so no comparison",)
        return program

    @property
    def _result_names(self) -> list[str]:
        return self._batch.names(are_compared=True)

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        if self.runs_as_listed:
            return super().executable(case, options)
        return _Called(case, self._function, self._batch.alone)


class Unsharded(WholeProgram):
    precedence = -1

    def __init__(self, sharded: WholeProgram):
        self._sharded = sharded
        super().__init__(sharded._name, admission.unsharded(sharded._name, sharded._bytecode), sharded._given)

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        if target.way != "unsharded":
            return None
        sharded = ModuleProgram.of(target, namespace) or PythonProgram.of(target, namespace)
        return cls(sharded) if sharded else None

    def module(self) -> str:
        return ""

    @property
    def leaves(self) -> list[int | None]:
        return self._sharded.leaves

    @property
    def _result_names(self) -> list[str]:
        return self._sharded._result_names

    @property
    def has_all_values(self) -> bool:
        return self._sharded.has_all_values

    @property
    def compile_settings(self) -> dict[str, Any]:
        return self._sharded.compile_settings

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return _AsListed(self)


@dataclasses.dataclass
class _AsListed(Executable):
    program: WholeProgram

    def stablehlo(self) -> str:
        return ""

    def compile(self) -> None:
        pass

    def results(self, arrays: Arrays) -> list[Results]:
        results, _ = self.program.exposed(Exposure((), (), {}), list(arrays.values()))
        return fetched(tuple(map(plain, results)))
