"""A program as it is built: inputs, and the nodes computed from them."""

import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence

from opsuite.program.step import Composite, Step
from opsuite.program.types import Input, Role, Spec, Type


@dataclasses.dataclass(eq=False)
class Node:
    """A named value: an input, or one result of a step applied to earlier nodes."""

    name: str
    type: Type
    step: Step | None = None
    operands: tuple["Node", ...] = ()
    sharding: Spec | None = None
    siblings: tuple["Node", ...] = ()
    """All results of a step that gives a tuple, this one among them."""

    @property
    def results(self) -> tuple["Node", ...]:
        return self.siblings or (self,)

    @property
    def operand_types(self) -> list[Type]:
        return [operand.type for operand in self.operands]

    @property
    def work(self) -> int:
        return self.step.work(self.type, *self.operand_types) if self.step else 0

    @functools.cached_property
    def expansion(self) -> "Program":
        """What a composite step stands for."""
        assert isinstance(self.step, Composite)
        program = Program()
        program.outputs = nodes_of(self.step.expand(program, *map(program.fresh, self.operand_types)))
        return program.flattened()


def nodes_of(results: Node | Sequence[Node]) -> list[Node]:
    return [results] if isinstance(results, Node) else list(results)


class Program:
    def __init__(self) -> None:
        self.inputs: dict[str, Input] = {}
        self.nodes: list[Node] = []
        self.outputs: list[Node] = []
        self.differentiated = False
        self.has_unseen_steps = False
        """Whether it stands for a part of a program that computes more than its own steps show."""

    @property
    def output(self) -> Node:
        """The first result."""
        return self.outputs[0]

    @property
    def arguments(self) -> list[Node]:
        return [node for node in self.nodes if not node.step]

    def input(self, spec: Input) -> Node:
        self.inputs[spec.name] = spec
        self.nodes.append(Node(spec.name, spec.type))
        return self.nodes[-1]

    def fresh(self, type: Type) -> Node:
        """A further input, such as a bias."""
        return self.input(Input(f"u{len(self.inputs)}", type))

    def apply(self, step: Step, *operands: Node) -> Node:
        """Returns the first result."""
        types = step.infer(*(operand.type for operand in operands))
        if isinstance(types, Type):
            self.nodes.append(Node(f"t{len(self.nodes)}", types, step, operands))
            return self.nodes[-1]
        siblings = tuple(Node(f"t{len(self.nodes) + i}", type, step, operands) for i, type in enumerate(types))
        for node in siblings:
            node.siblings = siblings
        self.nodes += siblings
        return siblings[0]

    def inline(
        self,
        other: "Program",
        inputs: Mapping[str, Node],
        done: Mapping[Node, Node] | None = None,
        flat: Collection[Node] = (),
    ) -> dict[Node, Node]:
        """Appends the steps of `other` but those `done`, fed from `inputs`. Returns the copy of each of its nodes.

        The composite steps in `flat` give way to what they stand for.
        """
        copies = dict(done or {})
        for node in (node for node in other.nodes if node not in copies):
            operands = [copies[operand] for operand in node.operands]
            if not node.step:
                new = [inputs[node.name]]
            elif node in flat:
                new = self.call(node.expansion, *operands)
            else:
                new = list(self.apply(node.step, *operands).results)
            for old, copy in zip(node.results, new):
                copies[old] = copy
                copy.sharding = copy.sharding if old.sharding is None else old.sharding
        return copies

    def call(self, other: "Program", *operands: Node) -> list[Node]:
        """Appends the steps of `other`, and returns its results."""
        copies = self.inline(other, dict(zip(other.inputs, operands, strict=True)))
        return [copies[node] for node in other.outputs]

    def copy(self, flat: Collection[Node] = ()) -> "Program":
        result = Program()
        copies = result.inline(self, {name: result.input(spec) for name, spec in self.inputs.items()}, flat=flat)
        result.outputs = [copies[node] for node in self.outputs]
        result.differentiated = self.differentiated
        return result

    def flattened(self, fully: bool = False) -> "Program":
        """Without composite steps. Those that enclose their own results go only `fully`, as a derivative needs."""
        flat = {x for x in self.nodes if isinstance(x.step, Composite) and (fully or not x.step.encloses_itself)}
        return self.copy(flat).flattened(fully) if flat else self

    def needed(self, outputs: Iterable[Node] | None = None) -> list[Node]:
        """The nodes that the outputs depend on, in order."""
        wanted = set(self.outputs if outputs is None else outputs)
        for node in reversed(self.nodes):
            if node in wanted:
                wanted.update(node.operands)
        return [node for node in self.nodes if node in wanted]

    def everywhere(self) -> list[Node]:
        """Its nodes, and those in the bodies of its steps."""
        steps = (node.step for node in self.nodes if node.step and node is node.results[0])
        return self.nodes + [n for step in steps for body in step.bodies() for n in body.program.everywhere()]

    def roles(self) -> dict[Node, Role]:
        """The role that the steps which use an integer value give it, and hand on to the integers that it came from."""
        roles: dict[Node, Role] = {}
        for node in reversed(self.nodes):
            for slot, operand in enumerate(node.operands):
                if node.step and operand.type.kind in ("int", "uint"):
                    handed_on = roles.get(node) if node.step.is_data(slot) else None
                    if handed_on and handed_on.kind == "partition":  # Its parts lie along the last axis.
                        last = operand.type.shape[-1:] == node.type.shape[-1:]
                        handed_on = dataclasses.replace(handed_on, axis=operand.type.rank - 1) if last else None
                    if role := node.step.role(slot, *node.operand_types) or handed_on:
                        both = role, roles.get(operand, role)
                        roles[operand] = min(both, key=lambda role: (not role.strict, not role.order, role.extent))
        return roles

    @property
    def data_types(self) -> list[Type]:
        """Of the results, and of the inputs that hold plain numbers."""
        return [*(spec.type for spec in self.inputs.values() if not spec.role), *(node.type for node in self.outputs)]

    @property
    def sharded(self) -> bool:
        return any(node.sharding is not None for node in self.nodes)

    @property
    def is_trivially_zero(self) -> bool:
        """Whether every result is plainly empty or all zeros, on any data."""
        zero: dict[Node, bool] = {}
        for node in self.needed():
            if node.step:
                zero[node] = not node.type.size or node.step.is_trivially_zero(
                    *(zero[operand] for operand in node.operands)
                )
            else:
                zero[node] = not node.type.size or self.inputs[node.name].constant == "zero"
        return all(zero[node] for node in self.outputs)

    @property
    def work(self) -> int:
        return sum(node.work for node in self.needed())

    @property
    def foldable_work(self) -> int:
        """The work on constant inputs alone. XLA does it while compiling, in an interpreter."""
        folded: set[Node] = set()
        for node in self.needed():
            if all(o in folded for o in node.operands) if node.step else self.inputs[node.name].constant:
                folded.add(node)
        return sum(node.work for node in folded if any(operand.type.rank for operand in node.operands))

    @property
    def elements(self) -> int:
        """The size of the largest array."""
        return max((node.type.size for node in self.nodes), default=0)
