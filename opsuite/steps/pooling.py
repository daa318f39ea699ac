"""Reductions over sliding windows."""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.edits import along
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Adjoint
from opsuite.program.outside import REAL, Draft, Operation
from opsuite.program.places import strides_of
from opsuite.program.sampling import Sampler
from opsuite.program.step import Composite, Step, call, dtype_source, type_of
from opsuite.program.streams import Box, Factor, Stream, folded
from opsuite.program.types import Shape, Type
from opsuite.steps.combining import Combining, Winner, combiner_of, identity, is_identity
from opsuite.steps.moves import summed_copies
from opsuite.steps.reductions import Reduce, draw_combiner, read_apart, with_initial
from opsuite.steps.window import Padding, Window, draw_window, places_read, places_reading, read_windows, reads

_FUNCTIONS = {"add": "add", "maximum": "max", "minimum": "min", "multiply": "mul"}
_FUNCTIONS |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}


@dataclasses.dataclass(frozen=True)
class ReduceWindow(Combining):
    """Combines the elements under a window. Padding and holes count for nothing."""

    windows: tuple[Window, ...] = dataclasses.field(metadata=along(0))
    kind = "reduce_window"
    weight = 6
    inverses = ("slice", "divide")
    identity_competes = True
    traits = {
        "window_cuts": "A window's padding is negative.",
        "window_padded": "A window has padding.",
        "window_strided": "A window has a stride.",
        "window_dilated": "A window or its input is dilated.",
    }

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        self.check(x)
        require(x.shape == tuple(w.size for w in self.windows), f"its windows do not fit {x}")
        return x.with_shape(w.output for w in self.windows)

    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        (x,) = operands
        flat = np.append(x, np.array(start, x.dtype))
        shape = [w.output for w in self.windows]
        bands = [ufunc.reduce(flat[places], 0) for _, places in reads(self.windows, 1)]
        return np.concatenate(bands or [flat[:0]]).reshape(shape)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        total = np.zeros(math.prod(shape) + 1, operands[0].dtype)
        for band, places in reads(self.windows, 1):
            np.add.at(total, places.ravel(), np.tile(operands[0].ravel()[band], len(places)))
        return total[:-1].reshape(shape)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        (x,) = node.operands
        sampler.spend(places.size * math.prod(w.kernel for w in self.windows))
        read = places_read(self.windows, places.ravel(), strides_of(x.type.shape)).reshape(-1, *places.shape)
        taps = sampler.padded(x, read, identity(self.combiner, x.type.dtype))
        return sampler.apply(Reduce((0,), combiner=self.combiner), taps)

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        sampler.spend(places.size * math.prod(w.kernel for w in self.windows))
        readers = places_reading(self.windows, places.ravel(), strides_of(node.operands[0].type.shape))
        return summed_copies(sampler, node, readers.T.reshape(*places.shape, -1))

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        if self.combiner != "add":
            return None
        inputs = tuple(w.inputs_of(span) for w, span in zip(self.windows, box))
        readers = [w.readers(span, weight) for w, span, weight in zip(self.windows, box, weights)]
        return int(folded(operands[0], inputs, readers).sum())

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * math.prod(w.kernel for w in self.windows)

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return [*super().traits_of(), *window_traits(self.windows)]

    def call(self, *operands: str) -> str:
        return self.spelt(operands[0], type_of(operands[0]).dtype)

    def spelt(self, x: str, dtype: str, **overrides: object) -> str:
        # JAX has derivatives only where it sees the identity, as a NumPy value.
        initial = str(identity(self.combiner, dtype)).replace("inf", "np.inf")
        kernel, stride, *dilations = (
            tuple(getattr(w, name) for w in self.windows)
            for name in ("kernel", "stride", "input_dilation", "kernel_dilation")
        )
        sliding = {"window": kernel, "strides": stride, "padding": tuple((w.low, w.high) for w in self.windows)}
        return call(
            "ops.reduce_window",
            x,
            call("np.array", initial, dtype_source(dtype)),
            f"lax.{_FUNCTIONS[self.combiner]}",
            *(sliding | overrides).values(),
            *(dilations if max(sum(dilations, ()), default=1) > 1 else ()),
        )

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(windows=tuple(w.fitted(size) for w, size in zip(self.windows, new[0].shape, strict=True)))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node | Sequence[Node]:
        if op.results[1:]:
            return read_apart(cls, op, program)
        combiner = combiner_of(op.regions[0])
        (x, init) = op.operands
        require(x.type.dtype == op.results[0].dtype, "its reducer has another type")
        if x.type.dtype == "bool":
            if combiner in ("add", "maximum"):
                combiner = "or"
            elif combiner in ("multiply", "minimum"):
                combiner = "and"
        kernels = op.attributes["window_dimensions"]
        windows = read_windows(op.attributes, x.type.shape, kernels, "base_dilations", "window_dilations")
        return with_initial(program, program.apply(cls(windows, combiner=combiner), x), init, combiner)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(REAL, min_rank=1)
        return g.apply(cls(_draw_windows(g, x), combiner=draw_combiner(g, x)), x)


def _draw_windows(g: Draft, x: Node) -> tuple[Window, ...]:
    axes = g.axes(x)
    return tuple(draw_window(g.choices, n) if i in axes else Window(size=n) for i, n in enumerate(x.type.shape))


@dataclasses.dataclass(frozen=True)
class Pooling(ReduceWindow):
    """As the operator `pool` has it."""

    padding: Padding | None = None
    """How JAX is told the padding, which the windows have all the same."""

    def spelt(self, x: str, dtype: str, **overrides: object) -> str:
        return super().spelt(x, dtype, **({"padding": repr(self.padding)} if self.padding else {}), **overrides)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return (
            super().is_trivially_zero(*zeros) or self.combiner == "add" and not all(w.meets_data for w in self.windows)
        )


def window_traits(windows: Sequence[Window]) -> list[str]:
    found = {
        "window_cuts": any(min(w.low, w.high) < 0 for w in windows),
        "window_padded": any(max(w.low, w.high) > 0 for w in windows),
        "window_strided": any(w.stride > 1 for w in windows),
        "window_dilated": any(w.input_dilation * w.kernel_dilation > 1 for w in windows),
    }
    return [name for name, holds in found.items() if holds]


@dataclasses.dataclass(frozen=True)
class SelectAndScatter(Composite):
    """The gradient of a maximum or minimum pool: adds each element of its second operand at its window's winner."""

    windows: tuple[Window, ...] = dataclasses.field(metadata=along(0))
    least: bool = False
    kind = "select_and_scatter"
    weight = 2

    @property
    def pool(self) -> ReduceWindow:
        return ReduceWindow(self.windows, combiner="minimum" if self.least else "maximum")

    def infer(self, *operands: Type) -> Type:
        x, source = operands
        require(self.pool.infer(x) == source and x.kind in REAL, "it takes one real number for each window")
        require("window_dilated" not in window_traits(self.windows), "it takes no dilation")
        return x

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return window_traits(self.windows)

    def expand(self, program: Program, *operands: Node) -> Node:
        x, source = operands
        return program.apply(Adjoint(Winner(self.pool, 0), 0, x.type), source, x)

    def call(self, *operands: str) -> str:
        x, source = operands
        return call(
            "lax.select_and_scatter_add_p.bind",  # JAX has no function for it, and integers have no gradient.
            source,
            x,
            select_prim="lax.le_p" if self.least else "lax.ge_p",
            window_dimensions=tuple(w.kernel for w in self.windows),
            window_strides=tuple(w.stride for w in self.windows),
            padding=tuple((w.low, w.high) for w in self.windows),
        )

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(windows=tuple(w.fitted(size) for w, size in zip(self.windows, new[0].shape, strict=True)))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        (x, source, init) = op.operands
        (select, scatter) = op.regions
        require(combiner_of(scatter) == "add" and is_identity(init, "add"), "it does not sum from zero")
        direction = getattr(select.steps[0].step, "direction", "") if len(select.steps) == 1 else ""
        require(direction in ("ge", "gt", "le", "lt"), "it selects by no single comparison")
        least = direction.startswith("l") == (select.steps[0].operands[0] == select.inputs[0].name)
        windows = read_windows(op.attributes, x.type.shape, op.attributes["window_dimensions"], "", "")
        return program.apply(cls(windows, least), x, source)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(REAL, min_rank=1)
        windows = (dataclasses.replace(w, input_dilation=1, kernel_dilation=1) for w in _draw_windows(g, x))
        step = cls(tuple(w.fitted(w.size) for w in windows), g.choices.chance(30))
        return g.apply(step, x, g.like(step.pool.infer(x.type)))
