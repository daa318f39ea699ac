"""The call of a kernel, as one step."""

import dataclasses

from opsuite.ops.kernel.calls import Estimated, Evaluated, Prepare
from opsuite.ops.kernel.signature import Argument
from opsuite.program.block import Block
from opsuite.program.graph import Node, Program
from opsuite.program.step import Composite
from opsuite.program.types import Type
from opsuite.steps import transforms
from opsuite.steps.reductions import Reduce


class _Shift(Reduce):
    """A maximum whose derivative cancels, and would only leave open each element that comes near a tie."""

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class Reference:
    """A kernel's reference at some sizes, as steps."""

    steps: Block
    bare: bool = True
    """Whether it returns one array, and no tuple or dict."""
    keys: tuple[str, ...] = ()
    """Where it returns a dict."""
    differentiated: bool = False
    """Whether the steps are JAX's gradient of it. They then take a cotangent for each float result."""
    primal: Block | None = None
    """What was differentiated, if that is known as steps."""
    shifts: tuple[int, ...] = ()
    """The places, among the nodes, of maxima on which no result depends, such as the one in a softmax."""
    prepare: Prepare | None = None
    prepared: tuple[Argument, ...] = ()
    """What `prepare` gives."""
    prepare_options: tuple[str, ...] = ()

    @property
    def needs_values(self) -> bool:
        """Whether it is one step that calls the user's function on each fill."""
        return any(isinstance(instruction.step, Evaluated) for instruction in self.steps.steps)

    @property
    def is_estimated(self) -> bool:
        return any(isinstance(instruction.step, Estimated) for instruction in self.steps.steps)

    def program(self, gradient: int | None) -> Program:
        """With `gradient`, the cotangents follow the arguments."""
        if gradient is None or self.differentiated:
            return self.steps.program
        program = self.steps.program.copy()
        for place in self.shifts:
            program.nodes[place].step = _Shift(**vars(program.nodes[place].step))
        program.outputs = [node for node in program.outputs if node.type.inexact]
        return transforms.vjp(program, list(program.inputs)[gradient], [f"g{i}" for i in range(len(program.outputs))])


@dataclasses.dataclass(frozen=True)
class KernelCall(Composite):
    """JAX is given the kernel, and the oracle the reference."""

    reference: Program
    bare: bool
    keys: tuple[str, ...]
    arguments: int
    keywords: tuple[str, ...]
    gradient: int | None

    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        types = tuple(node.type for node in self.reference.outputs)
        return types if types[1:] else types[0]

    def expand(self, program: Program, *operands: Node) -> list[Node]:
        return program.call(self.reference, *operands)

    def call(self, *operands: str) -> str:
        arguments = list(operands[: self.arguments])
        cotangents = operands[self.arguments :]
        if self.gradient is None:
            source = self._results(arguments)
            alone = not self.bare and len(self.reference.outputs) == 1
            return f"(lambda y: y)(*{source})" if alone else source
        at = arguments[self.gradient]
        arguments[self.gradient] = "varying"
        source = self._results(arguments)
        given = ", ".join(cotangents)
        if not self.bare:
            source = f"[y for y in {source} if jnp.issubdtype(y.dtype, jnp.inexact)]"
            given = f"[{given}]"
        return f"jax.vjp(lambda varying: {source}, {at})[1]({given})[0]"

    def _results(self, arguments: list[str]) -> str:
        """One array, or a flat list in the order of the reference's."""
        source = f"target.kernel({', '.join([*arguments, *self.keywords])})"
        if self.keys:
            keys = ascii(self.keys).replace(".", r"\x2e")  # A script's own `ops.` is rewritten.
            source = f"(lambda y: [*map(y.pop, {keys}), y])(dict({source}))"
        return source if self.bare else f"jax.tree.leaves({source})"
