"""Convolution as a step."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from opsuite.errors import at_least, require
from opsuite.program.dtypes import DTYPES, Format
from opsuite.program.edits import LINKED
from opsuite.program.enclosure import Enclosure
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Adjoint
from opsuite.program.outside import Draft, Operation
from opsuite.program.promises import Device, Promise
from opsuite.program.sampling import Sampler
from opsuite.program.step import Step, call, listed, type_of
from opsuite.program.streams import Box, Factor, Stream
from opsuite.program.types import Axes, Shape, Type
from opsuite.steps import raw
from opsuite.steps.contraction import Contraction, draw_options, read_options
from opsuite.steps.convolving import Convolver
from opsuite.steps.patches import Cut, Patches
from opsuite.steps.pooling import ReduceWindow, window_traits
from opsuite.steps.window import Padding, Window, draw_window, read_windows

_LETTERS = "NC", "OI", "NC"
_LABELS = "bf", "oi", "bf"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Convolution(Contraction):
    """A kernel slid over an input, with the features of each group contracted."""

    windows: tuple[Window, ...] = ()
    specs: tuple[Axes, Axes, Axes] = dataclasses.field(metadata=LINKED)
    """Where the axes of the order NCHW, or OIHW, lie in input, kernel and result."""
    feature_groups: int = 1
    batch_groups: int = 1
    padding: Padding | None = dataclasses.field(default=None, metadata=LINKED)
    """How JAX is told the padding, which the windows have all the same."""
    kind = "convolution"
    weight = 3
    inverses = ("add", "slice", "multiply", "relu")
    traits = {name: about for name, about in ReduceWindow.traits.items() if name.startswith("window_")}
    takes_algorithm = False
    may_use_transforms = True

    def _canonical(self, array: int, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in self.specs[array])

    def infer(self, *operands: Type) -> Type:
        (x, w) = operands
        rank = len(self.windows) + 2
        at_least(1, feature_groups=self.feature_groups, batch_groups=self.batch_groups)
        ordered = all(sorted(spec) == list(range(rank)) for spec in self.specs)
        require(ordered and x.rank == w.rank == rank, "its dimension numbers do not fit")
        (batch, features, *sizes) = self._canonical(0, x.shape)
        (outputs, inputs, *kernels) = self._canonical(1, w.shape)
        fits = [(window.size, window.kernel) for window in self.windows] == list(zip(sizes, kernels))
        divides = batch % self.batch_groups == outputs % (self.feature_groups * self.batch_groups) == 0
        require(fits and divides and features == inputs * self.feature_groups, "its operands do not fit")
        require(1 in (self.feature_groups, self.batch_groups), "feature_groups and batch_groups exclude each other")
        canonical = batch // self.batch_groups, outputs, *(window.output for window in self.windows)
        return Type(tuple(size for _, size in sorted(zip(self.specs[2], canonical))), self.result_of(x, w))

    def _convolver(self, lhs: Shape, rhs: Shape) -> Convolver:
        shapes = self._canonical(0, lhs), self._canonical(1, rhs)
        return Convolver(*shapes, self.windows, self.feature_groups, self.batch_groups)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        (x, w) = operands
        (lhs, rhs, out) = self.specs
        return (
            self._convolver(x.shape, w.shape)
            .forward(x.transpose(lhs), w.transpose(rhs))
            .transpose(np.argsort(out).tolist())
        )

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        (a, b) = operands
        (lhs, rhs, out) = self.specs
        if slot == 0:
            result = self._convolver(shape, b.shape).input_adjoint(a.transpose(out), b.transpose(rhs))
        else:
            result = self._convolver(a.shape, shape).kernel_adjoint(a.transpose(lhs), b.transpose(out))
        return result.transpose(np.argsort((lhs, rhs)[slot]).tolist())

    def promise(self, node: Node, device: Device, sharded: bool, cotangent: Format | None = None) -> Promise:
        formats = super().promise(node, device, sharded, cotangent)
        if node.type.kind != "complex":
            return formats
        # A complex convolution adds the two parts of each operand, in the operand's own type.
        own = (DTYPES[operand.type.dtype].format for operand in node.operands)
        held = functools.reduce(Format.meet, filter(None, own), formats.operands)
        return dataclasses.replace(formats, operands=dataclasses.replace(held, digits=held.digits - 1))

    def unspecified(self, device: Device, slot: int | None, *operands: Enclosure) -> np.ndarray | bool:
        """Whether zeros of padding are multiplied or skipped shows only under a kernel that is not finite."""
        x, w = operands
        if (known := bool(np.isfinite(w.radius).all())) and w.finite:
            return False
        if slot is not None or not known:
            return True
        touched = np.isnan(self.evaluate(np.ones(x.value.shape), np.where(np.isfinite(w.value), 0, np.nan)))
        return touched & (self.evaluate((x.value != 0) * 1.0, np.isnan(w.value) * 1.0) == 0)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return any(zeros) or not all(window.meets_data for window in self.windows)

    def _patches(self, lhs: Shape, rhs: Shape) -> Patches:
        return Patches(self._convolver(lhs, rhs), self.specs)

    def _on_patches(self, cut: Cut) -> "Convolution":
        return self.replace(windows=(), specs=((0, 1),) * 3, feature_groups=cut.groups, batch_groups=1, padding=None)

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        x, w = node.operands
        cut = self._patches(x.type.shape, w.type.shape).of_result(sampler, places)
        small = sampler.apply(self._on_patches(cut), sampler.padded(x, cut.first), sampler.at(w, cut.second))
        return sampler.picked(cut.picks, small)

    def sampled_adjoint(self, sampler: Sampler, adjoint: Adjoint, node: Node, places: np.ndarray) -> Node:
        a, b = node.operands
        if adjoint.slot == 0:
            cut = self._patches(node.type.shape, b.type.shape).of_input(sampler, places)
        else:
            cut = self._patches(a.type.shape, node.type.shape).of_kernel(sampler, places)
        step = Adjoint(self._on_patches(cut), adjoint.slot, node.type.with_shape(cut.shape))
        return sampler.picked(cut.picks, sampler.apply(step, sampler.padded(a, cut.first), sampler.at(b, cut.second)))

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        x, w = operands
        return self._patches(x.shape, w.shape).checksum_of_result(box, weights, x, w)

    def adjoint_checksum(self, adjoint: Adjoint, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        a, b = operands
        if adjoint.slot == 0:
            return self._patches(adjoint.type.shape, b.shape).checksum_of_input(box, weights, a, b)
        return self._patches(a.shape, adjoint.type.shape).checksum_of_kernel(box, weights, a, b)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * max(1, math.prod(self._canonical(1, operands[1].shape)[1:]))

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return window_traits(self.windows)

    def arguments(self) -> dict[str, object]:
        """The source of each argument after the operands; None where the default serves."""
        windows = self.windows
        plain = all(list(spec) == sorted(spec) for spec in self.specs)
        input_dilation = tuple(w.input_dilation for w in windows)
        kernel_dilation = tuple(w.kernel_dilation for w in windows)
        return {
            "window_strides": tuple(w.stride for w in windows),
            "padding": repr(self.padding) if self.padding else tuple((w.low, w.high) for w in windows),
            "lhs_dilation": input_dilation if max(input_dilation, default=1) > 1 else None,
            "rhs_dilation": kernel_dilation if max(kernel_dilation, default=1) > 1 else None,
            "dimension_numbers": None if plain else self.dimension_numbers(),
            "feature_group_count": self.feature_groups if self.feature_groups > 1 else None,
            "batch_group_count": self.batch_groups if self.batch_groups > 1 else None,
            **self.keywords(),
        }

    def dimension_numbers(self) -> str:
        # JAX numbers the spatial axes of a string layout in the kernel's order.
        spatial = list(self.specs[1][2:])
        if spatial != sorted(spatial) or len(spatial) > 4:
            return call("lax.ConvDimensionNumbers", *self.specs)
        named = (zip(spec, letters + "TDHW"[4 - len(spatial) :]) for spec, letters in zip(self.specs, _LETTERS))
        return repr(tuple("".join(letter for _, letter in sorted(axes)) for axes in named))

    def is_beyond_lax(self, lhs: Type, rhs: Type) -> bool:
        """StableHLO can reverse a window and mix two fp8 types. `jax.lax` can do neither."""
        return lhs.dtype != rhs.dtype or any(w.reversed for w in self.windows)

    def call(self, *operands: str) -> str:
        types = [type_of(operand) for operand in operands]
        if not self.is_beyond_lax(*types):
            return self.lax_call(*operands)
        windows = self.windows
        precision = f"#stablehlo<precision {(self.precision or 'default').upper()}>"
        named = (zip(spec, [*letters, *map(str, range(len(windows)))]) for spec, letters in zip(self.specs, _LABELS))
        labels = (listed(label for _, label in sorted(axes)) for axes in named)
        attributes = {
            "dimension_numbers": "#stablehlo.conv<{}x{}->{}>".format(*labels),
            "window_strides": raw.array("i64", (w.stride for w in windows)),
            "padding": f"dense<{[[w.low, w.high] for w in windows] or ''}> : tensor<{len(windows)}x2xi64>",
            "lhs_dilation": raw.array("i64", (w.input_dilation for w in windows)),
            "rhs_dilation": raw.array("i64", (w.kernel_dilation for w in windows)),
            "window_reversal": raw.array("i1", (w.reversed for w in windows)),
            "feature_group_count": str(self.feature_groups),
            "batch_group_count": str(self.batch_groups),
            "precision_config": f"[{precision}, {precision}]",
        }
        return raw.operation("stablehlo.convolution", operands, self.infer(*types), attributes)

    def lax_call(self, *operands: str, **overrides: object) -> str:
        keywords = self.arguments() | overrides
        positional = keywords.pop("window_strides"), keywords.pop("padding")
        return call("ops.conv_general_dilated", *operands, *positional, **keywords)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        sizes, kernels = (self._canonical(array, new[array].shape)[2:] for array in (0, 1))
        windows = (dataclasses.replace(w.fitted(n), kernel=k) for w, n, k in zip(self.windows, sizes, kernels))
        return self if old == new else self.replace(windows=tuple(windows), padding=None)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        (x, w) = op.operands
        a = op.attributes
        specs = (
            (a["input_batch_dimension"], a["input_feature_dimension"], *a["input_spatial_dimensions"]),
            (
                a["kernel_output_feature_dimension"],
                a["kernel_input_feature_dimension"],
                *a["kernel_spatial_dimensions"],
            ),
            (a["output_batch_dimension"], a["output_feature_dimension"], *a["output_spatial_dimensions"]),
        )
        sizes, kernels = ([node.type.shape[axis] for axis in spec[2:]] for node, spec in zip((x, w), specs))
        windows = read_windows(a, sizes, kernels, "lhs_dilation", "rhs_dilation")
        flips = a.get("window_reversal") or [False] * len(windows)
        windows = tuple(dataclasses.replace(window, reversed=bool(flip)) for window, flip in zip(windows, flips))
        groups = {"feature_groups": a["feature_group_count"], "batch_groups": a["batch_group_count"]}
        return program.apply(cls(windows=windows, specs=specs, **groups, **read_options(op)), x, w)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(("float",), min_rank=3)
        choices = g.choices
        rank = x.type.rank
        require(rank <= 5, "too many spatial axes")
        first = tuple(range(rank))
        last = (0, rank - 1, *range(1, rank - 1))
        specs = choices.pick([(first,) * 3, (last, (rank - 1, rank - 2, *range(rank - 2)), last)])
        _, features, *sizes = (x.type.shape[axis] for axis in specs[0])
        groups = choices.pick([n for n in (features, 2, 3) if features % n == 0]) if choices.chance(25) else 1
        windows = tuple(draw_window(choices, size) for size in sizes)
        canonical = groups * choices.integer(1, 3), features // groups, *(window.kernel for window in windows)
        w = g.like(x.type.with_shape(size for _, size in sorted(zip(specs[1], canonical))))
        return g.apply(cls(windows=windows, specs=specs, feature_groups=groups, **draw_options(g, x)), x, w)
