"""From a geometry and its context to a program."""

import dataclasses
import functools
import math
import re
import typing
from collections.abc import Sequence

from opsuite.cases import neighbours
from opsuite.cases.context import RESULT, Context, Neighbour, Sharding, Transform
from opsuite.errors import require
from opsuite.ops.base import Geometry, Options
from opsuite.program.dtypes import DTYPES, family
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.promises import Algorithm
from opsuite.program.types import MESH_AXES, Input, Role, Spec, Type
from opsuite.steps import transforms
from opsuite.steps.arithmetic import Add, Unchanged
from opsuite.steps.moves import Concatenate


@dataclasses.dataclass(frozen=True)
class Application:
    """One application of the operator: its operands, and the nodes that it lowered to."""

    operands: list[Node]
    nodes: list[Node]
    result: Node | None
    """None for a kernel, until a worker has read its reference."""
    options: Options

    @property
    def types(self) -> dict[int, Type]:
        """By the numbers that a context gives the arrays."""
        types = {index: operand.type for index, operand in enumerate(self.operands)}
        if self.result:
            types[RESULT] = self.result.type
        return types


class Plan:
    """A case, lowered.

    `forward` is what JAX is given and `wrappers` the source of each transform around it. `reference`
    is what the outermost wrapper should compute. Where the operator's results are not known, both end at its operands.
    """

    def __init__(self, geometry: Geometry, options: Options, context: Context):
        self.geometry = geometry
        self.options = options
        self.context = context
        self.forward = Program()
        self.uses: list[Application] = []
        self.sources: list[Node] = []
        """The input behind each operand."""
        self.wrappers: list[str] = []
        self._specs = geometry.operands(options)
        self._check(len(self._specs))
        operands = [self._operand(index, spec) for index, spec in enumerate(self._specs)]
        self.forward.outputs = self._results(operands) or operands
        self.reference = self.forward.flattened()
        for level, transform in enumerate(context.transforms, 1):
            self._transform(transform, level)
        self._check_lowered()

    @property
    def parameters(self) -> list[str]:
        """The inputs that are passed as arguments."""
        return [name for name, spec in self.reference.inputs.items() if not spec.constant]

    @property
    def mesh(self) -> tuple[int, ...]:
        return self.context.sharding.mesh if self.context.sharding else self.geometry.mesh

    @property
    def has_results(self) -> bool:
        return self.uses[0].result is not None

    @property
    def result_dtype(self) -> str:
        result = self.uses[0].result
        return result.type.dtype if result else self.options.dtype

    @property
    def work(self) -> int:
        return self.reference.work if self.has_results else math.prod(self.geometry.sizes())

    @functools.cached_property
    def dtypes(self) -> list[str]:
        """Of every value, but a start that the compiler is not shown."""
        nodes = (node for node in self.forward.everywhere() if not isinstance(node.step, neighbours.HiddenStart))
        return list(dict.fromkeys(node.type.dtype for node in nodes))

    @functools.cached_property
    def families(self) -> set[str]:
        return set(map(family, self.dtypes))

    @functools.cached_property
    def kinds(self) -> tuple[str, ...]:
        return self.geometry.kinds + self.context.kinds

    @functools.cached_property
    def baked(self) -> set[str]:
        """What its constant inputs hold."""
        return {spec.constant for spec in self.forward.inputs.values() if spec.constant}

    def role_of(self, node: Node) -> Role | None:
        return None if node.step else self.forward.inputs[node.name].role

    def _check(self, count: int) -> None:
        context = self.context
        geometry = self.geometry
        sharding = self.context.sharding
        operator = geometry.operator
        for kind in context.kinds:
            require(
                kind in operator.contexts and kind not in operator.inner_contexts,
                f"{geometry.op} does not take the context {kind!r}",
            )
        operands = [c.operand for c in context.constants]
        require(len(set(operands)) == len(operands), "an operand is made constant twice")
        operands += [index for transform in context.transforms for index in transform.operands]
        arrays = [n.on for n in context.neighbours] + [layout.array for layout in context.layouts]
        if sharding:
            arrays += [*sharding.replicated, *(split.array for split in sharding.splits)]
            require(operator.takes_out_sharding or not sharding.explicit, f"{geometry.op} has no explicit sharding")
        operands += [array for array in arrays if array != RESULT]
        if context.same_operand:
            operands.append(1)
        for index in operands:
            require(0 <= index < count, f"{geometry.op} has no operand {index}")
        for n in context.neighbours:
            require(n.on != RESULT or geometry.takes_after(n.kind), f"its result cannot be judged after {n.kind}")
        require(not (context.eager and (context.layouts or context.donate)), "layouts and donation need jit")
        require(not geometry.module or context == Context(), "a module takes no context")
        require(not (self.mesh and context.layouts), "layouts and sharding exclude each other")
        require(not (geometry.mesh and (context.eager or context.every_device)), "a sharded graph runs under jit")
        require(
            not (sharding and sharding.explicit and context.door),
            "another entry point (`door`) takes no explicit sharding",
        )
        bare = Context(mistake=context.mistake, eager=context.eager, compiler_setting=context.compiler_setting)
        require(not context.mistake or context == bare, "an invalid call takes no other context but eager")
        if context.precision in typing.get_args(Algorithm):
            require(operator.takes_algorithm, f"{geometry.op} takes no dot algorithm")
            dtypes = [DTYPES[name] for name in (self.options.dtype, self.options.rhs_dtype) if name]
            fp8 = "ANY_F8" in str(context.precision)
            fits = all(dtype.kind == "float" and (dtype.bits == 8 or not fp8) for dtype in dtypes)
            fits &= DTYPES[self.options.product_dtype].kind == "float"
            if "F8E4M3FN" in str(context.precision):
                fits &= all(dtype.name in ("float32", "bfloat16") for dtype in dtypes)
            require(fits, f"{context.precision} does not take these dtypes")

    def _check_lowered(self) -> None:
        context = self.context
        names = [node.name for node in self.uses[0].operands]
        if context.door:
            doors = self.geometry.doors(names, self.options)
            require(context.door in doors, f"door={context.door!r} must be one of {list(doors)} for this geometry")
        if context.mistake:
            mistakes = self.geometry.mistakes(names, self.options)
            require(context.mistake in mistakes, f"mistake={context.mistake!r} must be one of {list(mistakes)}")
        require(self.parameters or not context.donate, "there is no parameter to donate")
        for layout in context.layouts:
            if layout.array == RESULT and not self.has_results:
                continue
            if layout.array == RESULT:
                require(len(self.reference.outputs) == 1, "only a single result has a layout")
                type = self.reference.output.type
            else:
                spec = self.reference.inputs[self.sources[layout.array].name]
                require(not spec.constant, "a constant has no layout")
                type = spec.type
            require(layout.axis < type.rank - 1, f"{layout} must name an axis of {type} before its last")

    def _operand(self, index: int, spec: Input) -> Node:
        program = self.forward
        context = self.context
        constant = next((c.values for c in context.constants if c.operand == index), spec.constant)
        if spec.role and spec.role.kind != "index":
            require(constant in (None, "data"), f"a {spec.role.kind} cannot be the constant {constant!r}")
            for n in (n for n in context.neighbours if n.on == index):
                require(_takes_neighbour(spec.role, n), f"this {spec.role.kind} takes no such neighbour")

        def source(type: Type) -> Node:
            if index == 1 and context.same_operand:
                require(type == self.sources[0].type and not constant, "same_operand needs operands of one type")
                self.sources.append(self.sources[0])
            else:
                # Poison is only sure to stay put when nothing else touches the arrays.
                bare = not context.neighbours and not context.transforms and not context.same_operand
                live = spec.live if bare else None
                given = dataclasses.replace(spec, type=type, live=live, constant=constant)
                if spec.role and spec.role.kind == "matrix" and (type.shape != spec.type.shape or not type.inexact):
                    given = dataclasses.replace(given, role=None)
                self.sources.append(program.input(given))
            return self.sources[-1]

        make: typing.Callable[[Type], Node] = source
        for neighbour in reversed([n for n in context.neighbours if n.on == index]):
            make = functools.partial(neighbours.before, program, neighbour, source=make)
        return self._shard(make(spec.type), index)

    def _results(self, operands: list[Node]) -> list[Node]:
        if not (results := self._apply(operands)):
            return []
        node, *others = results
        for position, n in enumerate(n for n in self.context.neighbours if n.on == RESULT):
            if n.kind in ("twin", "again") and position == 0:
                node = self._second(n, operands, node)
            elif n.kind == "shortcut":
                node = self.forward.apply(Add(), node, self._whole(operands[0]))
            else:
                node = neighbours.after(self.forward, n, node)
        return [node, *others]

    def _second(self, n: Neighbour, operands: list[Node], first: Node) -> Node:
        """A second operator. `again` takes the first one's result; a `twin` shares operand `low` with it."""
        program = self.forward
        require(0 <= n.low < len(operands), f"{self.geometry.op} has no operand {n.low}")
        require(n.kind == "twin" or first.type == operands[n.low].type, "the result does not fit the operand")
        kept = operands[n.low] if n.kind == "twin" else self._shard(first, n.low)
        second, *_ = self._apply([kept if i == n.low else self._another(i) for i in range(len(operands))])
        if n.kind == "again":
            return second
        join = Concatenate(n.axis % first.type.rank) if n.amount > 1 and first.type.rank else Add()
        return program.apply(join, first, second)

    def _another(self, index: int) -> Node:
        """A new input in the place of an operand."""
        spec = self._specs[index]
        name = f"u{len(self.forward.inputs)}"
        return self._shard(self.forward.input(Input(name, spec.type, role=spec.role, serves=spec.serves)), index)

    def _apply(self, operands: list[Node]) -> list[Node]:
        """The operator's results. The context bears on the first."""
        program = self.forward
        options = self.options
        sharding = self.context.sharding
        if sharding and sharding.explicit:
            scratch = nodes_of(self.geometry.lower(Program(), operands, options))[0]
            options = dataclasses.replace(options, out_sharding=self._spec(sharding, scratch.type, RESULT))
        start = len(program.nodes)
        if not (results := nodes_of(self.geometry.lower(program, operands, options))):
            self.uses.append(Application(operands, [], None, options))
            return []
        result, *others = results
        self.uses.append(Application(operands, program.nodes[start:], result, options))
        if not (sharding and sharding.explicit):
            result = self._shard(result, RESULT)
        elif self.context.neighbours or self.context.transforms:
            result = self._whole(result)
        return [result, *others]

    def _whole(self, node: Node) -> Node:
        """JAX refuses most steps on an explicitly sharded axis, and a cotangent must match the result."""
        sharding = self.context.sharding
        return self._placed(node, ("",) * node.type.rank) if sharding and sharding.explicit else node

    def _shard(self, node: Node, array: int) -> Node:
        sharding = self.context.sharding
        if not sharding or array not in (*sharding.replicated, *(split.array for split in sharding.splits)):
            return node
        return self._placed(node, self._spec(sharding, node.type, array))

    def _placed(self, node: Node, spec: Spec) -> Node:
        placed = self.forward.apply(Unchanged(), node)
        placed.sharding = spec
        return placed

    def _spec(self, sharding: Sharding, type: Type, array: int) -> Spec:
        over: list[list[int]] = [[] for _ in type.shape]
        for split in sharding.splits:
            if split.array == array:
                require(split.axis < type.rank, f"{split} names an axis that {type} lacks")
                over[split.axis].append(split.over)
        if sharding.explicit or self.context.eager:
            even = all(size % math.prod(sharding.mesh[i] for i in axes) == 0 for size, axes in zip(type.shape, over))
            require(even, "only automatic mesh axes under jit split an axis unevenly")
        return tuple("".join(MESH_AXES[i] for i in axes) for axes in over)

    def _transform(self, transform: Transform, level: int) -> None:
        program = self.reference
        inner = f"f{level - 1 or ''}"
        old = self.parameters
        names = list(dict.fromkeys(self.sources[index].name for index in transform.operands))
        require(set(names) <= set(old), f"cannot take {transform.kind} over a constant")
        varying = ", ".join(names)
        called = f"{inner}({', '.join(old)})"
        if transform.kind == "grad":
            cotangents = [f"g{level}_{i}" if i else f"g{level}" for i in range(len(program.outputs))]
            self.reference = transforms.vjp(program, names[0], cotangents)
            body = f"jax.vjp(lambda {varying}: {called}, {varying})[1]({_tupled(cotangents)})[0]"
        elif transform.kind == "jvp":
            tangents = {name: f"d{level}{name}" for name in names}
            self.reference = transforms.jvp(program, tangents)
            body = f"jax.jvp(lambda {varying}: {called}, [{varying}], [{', '.join(tangents.values())}])[1]"
        else:
            axes = _mapped_axes(program, names, transform.axes)
            out_axes = [transform.out_axis % (output.type.rank + 1) for output in program.outputs]
            self.reference = transforms.mapped(program, axes, out_axes, transform.size, transform.kind == "vmap")
            body = f"jax.vmap({inner}, {tuple(axes.get(name) for name in old)}, {_tupled(out_axes)})({', '.join(old)})"
            if transform.kind == "scan":
                body = f"lax.map(lambda each: (lambda {', '.join(axes)}: {called})(*each), [{', '.join(axes)}])"
        self.wrappers.append(f"def f{level}({', '.join(self.parameters)}):\n    return {body}")


def _takes_neighbour(role: Role, n: Neighbour) -> bool:
    """Whether the operand still suits its role after it."""
    if role.kind == "matrix":
        return role.form == "general" or n.kind == "scale" and role.form not in ("reflectors", "taus")
    return role.kind in ("scale", "mask")


def _tupled(items: Sequence[object]) -> str:
    return f"({', '.join(map(str, items))})" if items[1:] else str(items[0])


def _mapped_axes(program: Program, names: Sequence[str], given: Sequence[int]) -> dict[str, int]:
    axes = {name: axis % (program.inputs[name].type.rank + 1) for name, axis in zip(names, [*given, *[0] * len(names)])}
    # Per-example gradients map the cotangent along with the example.
    return axes | {name: 0 for name in program.inputs if re.fullmatch(r"g[\d_]+", name)}
