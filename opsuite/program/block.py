"""A program as plain, frozen data: the body of a loop, or a whole graph."""

import dataclasses
import functools
import re
from collections.abc import Iterable
from typing import Any

from opsuite.errors import CaseError, at_least, require
from opsuite.program import records
from opsuite.program.constant import parsed
from opsuite.program.dtypes import canonical
from opsuite.program.graph import Node, Program
from opsuite.program.step import KINDS, Step
from opsuite.program.types import MESH_AXES, Baked, Input, Shape, Spec, Type


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    """`x` and a number. An input's data follows from its name, so shrinking keeps the name."""
    shape: Shape = ()
    dtype: str = "float32"
    constant: Baked | None = None
    sharding: Spec | None = None
    values: str | None = None
    """See `Input.values`."""

    def __post_init__(self) -> None:
        require(re.fullmatch(r"x[0-9]{1,6}", self.name), f"the input {self.name!r:.40} must be named x and a number")
        at_least(0, shape=self.shape)
        object.__setattr__(self, "dtype", canonical(self.dtype))
        require(self.values is None or len(parsed(self.values, self.dtype)), f"the input {self.name} has no values")


@dataclasses.dataclass(frozen=True)
class Instruction:
    """A step and its operands. The results of a block's steps are named `t0`, `t1` and so on, in order."""

    step: Step
    operands: tuple[str, ...] = ()
    sharding: Spec | None = None
    """Of its first result."""

    def to_json(self) -> records.Json:
        placed = {} if self.sharding is None else {"sharding": list(self.sharding)}
        return {"kind": self.step.kind, "of": list(self.operands), **records.encode(self.step), **placed}

    @classmethod
    def from_json(cls, data: Any) -> "Instruction":
        kind = data.get("kind") if isinstance(data, dict) else None
        require(isinstance(kind, str) and kind in KINDS, f"kind={kind!r:.60} is no kind of step")
        attributes = {key: value for key, value in data.items() if key not in ("kind", "of", "sharding")}
        return cls(
            records.decode(KINDS[str(kind)], attributes, str(kind)),
            records.decode(tuple[str, ...], data.get("of", []), "of"),
            records.decode(Spec | None, data.get("sharding"), "sharding"),
        )


@dataclasses.dataclass(frozen=True)
class Block:
    inputs: tuple[Parameter, ...] = ()
    steps: tuple[Instruction, ...] = ()
    results: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _ = self.program

    @staticmethod
    def fields_of(program: Program, keep_inputs: bool = False) -> dict[str, Any]:
        """Of the block that computes the program's outputs. Without `keep_inputs`, unused ones are dropped."""
        needed = program.needed()
        candidates = program.nodes if keep_inputs else needed
        inputs = [node for node in candidates if not node.step]
        named = all(re.fullmatch(r"x\d+", node.name) for node in inputs)
        names = {node: node.name if named else f"x{index}" for index, node in enumerate(inputs)}
        steps = []
        for node in needed:
            if node.step and node not in names:
                steps.append(Instruction(node.step, tuple(names[x] for x in node.operands), node.results[0].sharding))
                names |= {result: f"t{len(names) - len(inputs) + i}" for i, result in enumerate(node.results)}
        parameters = (
            Parameter(names[x], x.type.shape, x.type.dtype, spec.constant, x.sharding, spec.values)
            for x in inputs
            for spec in [program.inputs[x.name]]
        )
        return {"inputs": tuple(parameters), "steps": tuple(steps), "results": tuple(names[x] for x in program.outputs)}

    @staticmethod
    def of(program: Program) -> "Block":
        return Block(**Block.fields_of(program, keep_inputs=True))

    @functools.cached_property
    def program(self) -> Program:
        """Not to be changed."""
        program = Program()
        values = dict[str, Node]()

        def named(names: Iterable[str]) -> list[Node]:
            for name in names:
                require(name in values, f"{name!r:.40} is no input, and no result of an earlier step")
            return [values[name] for name in names]

        for given in self.inputs:
            require(given.name not in values, f"two inputs are named {given.name}")
            values[given.name] = program.input(
                Input(given.name, Type(given.shape, given.dtype), constant=given.constant, values=given.values)
            )
            _annotate(values[given.name], given.sharding)
        for instruction in self.steps:
            operands = named(instruction.operands)
            try:
                node = program.apply(instruction.step, *operands)
            except (IndexError, ValueError, ZeroDivisionError) as error:
                reason = error if isinstance(error, CaseError) else "its attributes do not fit its operands"
                types = ", ".join(str(operand.type) for operand in operands)
                raise CaseError(f"{instruction.step.kind}({types}): {reason}") from None
            _annotate(node, instruction.sharding)
            for result in node.results:
                result.name = f"t{len(values) - len(self.inputs)}"
                values[result.name] = result
        require(self.results, "there is no result")
        program.outputs = named(self.results)
        return program

    @property
    def input_types(self) -> list[Type]:
        return [node.type for node in self.program.arguments]

    @property
    def result_types(self) -> list[Type]:
        return [node.type for node in self.program.outputs]


def _annotate(node: Node, spec: Spec | None) -> None:
    if spec is not None:
        letters = "".join(spec)
        fits = len(spec) == node.type.rank and len(set(letters) & set(MESH_AXES)) == len(letters)
        require(fits, f"sharding={spec!r:.60} must give each axis of {node.type} none, one or both of {MESH_AXES!r}")
        node.sharding = spec
