"""The geometry of `lax.conv_general_dilated`."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.dtypes import DTYPES, family
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed, without
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Input, Shape, Type
from opsuite.steps.conversions import Convert
from opsuite.steps.convolution import Convolution
from opsuite.steps.window import Padding, Window, check_padding, described, simpler_windows

MAX_SPATIAL = 4


def spatial_letters(rank: int) -> str:
    return "TDHW"[MAX_SPATIAL - rank :]


def channels_first(rank: int) -> tuple[str, str, str]:
    letters = spatial_letters(rank)
    return f"NC{letters}", f"OI{letters}", f"NC{letters}"


def channels_last(rank: int) -> tuple[str, str, str]:
    letters = spatial_letters(rank)
    return f"N{letters}C", f"{letters}IO", f"N{letters}C"


def mixes_fp8(lhs: str, rhs: str) -> bool:
    """The only two types that a convolution of StableHLO may have as they are."""
    return lhs != rhs and family(lhs) == family(rhs) == "fp8"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conv(Geometry):
    """A convolution. `batch`, `in_features` and `out_features` are counted within one group."""

    batch: int = dataclasses.field(default=1, metadata=SIZE)
    in_features: int = dataclasses.field(default=1, metadata=SIZE)
    out_features: int = dataclasses.field(default=1, metadata=SIZE)
    feature_groups: int = 1
    batch_groups: int = 1
    windows: tuple[Window, ...] = ()
    """One for each spatial axis. Their letters in a layout are the last ones of `TDHW`."""
    padding: Padding | None = None
    """Stands in for the windows' own padding."""
    layout: tuple[str, str, str] | None = dataclasses.field(default=None, metadata=LINKED)
    """The axes of input, kernel and result, such as ("NHWC", "HWIO", "NHWC"). None is NCHW and OIHW."""

    op = "conv"

    def __post_init__(self) -> None:
        at_least(0, batch=self.batch, in_features=self.in_features, out_features=self.out_features)
        at_least(1, feature_groups=self.feature_groups, batch_groups=self.batch_groups)
        require(1 in (self.feature_groups, self.batch_groups), "feature_groups and batch_groups exclude each other")
        require(len(self.windows) <= MAX_SPATIAL, f"at most {MAX_SPATIAL} windows, not {len(self.windows)}")
        check_padding(self.padding, self.windows)
        plainest = channels_first(len(self.windows))
        for given, letters in zip(self.layouts, plainest):
            require(sorted(given) == sorted(letters), f"layout {given!r} must be an ordering of {letters!r}")
        if self.layout == plainest:
            object.__setattr__(self, "layout", None)

    @classmethod
    def of(cls, step: Convolution, lhs: Shape, rhs: Shape) -> Self:
        """The geometry of a step on operands of these shapes."""
        named = (zip(spec, letters) for spec, letters in zip(step.specs, channels_first(len(step.windows))))
        layout: Any = tuple("".join(letter for _, letter in sorted(axes)) for axes in named)
        return cls(
            batch=lhs[step.specs[0][0]] // step.batch_groups,
            in_features=rhs[step.specs[1][1]],
            out_features=rhs[step.specs[1][0]] // (step.feature_groups * step.batch_groups),
            feature_groups=step.feature_groups,
            batch_groups=step.batch_groups,
            windows=step.windows,
            layout=layout,
        )

    @property
    def layouts(self) -> tuple[str, str, str]:
        return self.layout or channels_first(len(self.windows))

    @functools.cached_property
    def specs(self) -> tuple[tuple[int, ...], ...]:
        """Where each axis of the NCHW and OIHW order lies in input, kernel and result."""
        plainest = channels_first(len(self.windows))
        return tuple(tuple(map(given.index, letters)) for given, letters in zip(self.layouts, plainest))

    @functools.cached_property
    def padded_windows(self) -> tuple[Window, ...]:
        """The windows with named padding worked out."""
        return tuple(w.padded_as(self.padding) for w in self.windows) if self.padding else self.windows

    @functools.cached_property
    def canonical_shapes(self) -> tuple[Shape, Shape, Shape]:
        """The shapes of input, kernel and result in NCHW and OIHW order."""
        windows = self.padded_windows
        outputs = self.out_features * self.feature_groups * self.batch_groups
        return (
            (self.batch * self.batch_groups, self.in_features * self.feature_groups, *(w.size for w in windows)),
            (outputs, self.in_features, *(w.kernel for w in windows)),
            (self.batch, outputs, *(w.output for w in windows)),
        )

    def _shape(self, array: int) -> Shape:
        return tuple(size for _, size in sorted(zip(self.specs[array], self.canonical_shapes[array])))

    @property
    def lhs_shape(self) -> Shape:
        return self._shape(0)

    @property
    def rhs_shape(self) -> Shape:
        return self._shape(1)

    @property
    def out_shape(self) -> Shape:
        return self._shape(2)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(w.stride for w in self.windows)

    def operands(self, options: Options) -> tuple[Input, ...]:
        result = DTYPES[options.product_dtype]
        kinds = {"int": ("int", "float"), "uint": ("uint", "int", "float"), "bool": ("bool", "int", "float")}
        for given in map(DTYPES.__getitem__, options.operand_dtypes):
            fits = result.kind in kinds.get(given.kind, (given.kind,)) and result.bits >= given.bits
            require(fits, f"a convolution of {given.name} cannot have a {result.name} result")
        lhs, rhs = options.operand_dtypes
        return Input("x", Type(self.lhs_shape, lhs)), Input("w", Type(self.rhs_shape, rhs))

    def step(self, options: Options) -> Convolution:
        fits = options.out_sharding is None or not self.is_beyond_lax(options)
        require(fits, "a reversed window, or a mixture of fp8 types, takes no explicit sharding")
        return Convolution(
            windows=self.padded_windows,
            specs=self.specs,  # type: ignore[arg-type]
            feature_groups=self.feature_groups,
            batch_groups=self.batch_groups,
            padding=self.padding,
            result_dtype=options.result_dtype,
            precision=options.precision,  # type: ignore[arg-type]
            out_sharding=options.out_sharding,
        )

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        if options.rhs_dtype and not mixes_fp8(*options.operand_dtypes):
            # StableHLO has no such convolution. JAX lowers a dot of two types in this same way.
            convert = Convert(options.product_dtype)
            operands = [x if x.type.dtype == convert.dtype else program.apply(convert, x) for x in operands]
        return program.apply(self.step(options), *operands)

    def is_beyond_lax(self, options: Options) -> bool:
        return mixes_fp8(*options.operand_dtypes) or any(w.reversed for w in self.windows)

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        return transform == "scan" or not self.is_beyond_lax(options)

    def for_target(self, operands: Sequence[str], options: Options) -> str | None:
        if not self.is_beyond_lax(options):
            return None
        x, w = (f"{x}.astype({dtype_source(options.product_dtype)})" if options.rhs_dtype else x for x in operands)
        turned = tuple(axis for axis, window in zip(self.specs[1][2:], self.windows) if window.reversed)
        return self.step(options).lax_call(x, call("lax.rev", w, turned) if turned else w)

    def describe(self) -> str:
        shapes = ("x".join(map(str, shape)) for shape in (self.lhs_shape, self.rhs_shape))
        words = [" * ".join(shapes), *([",".join(self.layout)] if self.layout else []), self.padding or ""]
        words += described(self.windows)
        words += [f"{name}={n}" for name in ("feature_groups", "batch_groups") if (n := getattr(self, name)) > 1]
        return " ".join(filter(None, words))

    def roles(self) -> tuple[tuple[str, ...], ...]:
        names = {letter: f"spatial{i}" for i, letter in enumerate(spatial_letters(len(self.windows)))}
        names |= {"N": "batch", "I": "contracting", "O": "feature"}
        per_array = (names | {"C": "contracting"}, names, names | {"C": "feature"})
        return tuple(tuple(role[letter] for letter in layout) for role, layout in zip(per_array, self.layouts))

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        rank = len(self.windows)
        for index, letter in enumerate(spatial_letters(rank)):
            rename = str.maketrans(spatial_letters(rank).replace(letter, ""), spatial_letters(rank - 1), letter)
            layout = tuple(layout.translate(rename) for layout in self.layouts)
            rest = without(self.windows, index)
            yield from changed(self, windows=rest, layout=layout)
            # What a fault needs may be spread over two axes, and do as well on one.
            special = {
                name: value for name, value in vars(self.windows[index]).items() if value != getattr(Window, name)
            }
            if rest and index < rank - 1:
                for merged in changed(rest[-1], **special):
                    yield from changed(self, windows=(*rest[:-1], merged), layout=layout)
        yield from changed(self, layout=None)
        if self.layout and self.layout != channels_last(rank):
            yield from changed(self, layout=channels_last(rank))
            for array, plain in enumerate(channels_first(rank)):
                yield from changed(self, layout=(*self.layouts[:array], plain, *self.layouts[array + 1 :]))
        yield from changed(self, padding=None, windows=self.padded_windows)
        for windows in simpler_windows(self.windows):
            yield from changed(self, windows=windows)
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        rank = len(self.windows)
        yield from changed(self, layout=channels_last(rank))
        yield from changed(self, layout=tuple(layout[::-1] for layout in channels_first(rank)))
        if rank < MAX_SPATIAL:
            layout = tuple(layout + spatial_letters(rank + 1)[0] for layout in self.layouts)
            usual = {channels_first(rank): channels_first(rank + 1), channels_last(rank): channels_last(rank + 1)}
            yield from changed(self, windows=(Window(size=2), *self.windows), layout=usual.get(self.layouts, layout))
        yield from super().further()

    def mirrored(self) -> Self | None:
        windows = tuple(dataclasses.replace(w, size=w.kernel, low=abs(w.low), high=abs(w.high)) for w in self.windows)
        lhs, _, out = self.layouts
        layout = lhs, lhs.replace("N", "O").replace("C", "I"), out
        return dataclasses.replace(self, batch=self.out_features, feature_groups=1, windows=windows, layout=layout)

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        if self.padding or self.feature_groups * self.batch_groups > 1 or max(self.strides, default=1) > 1:
            return {}
        if options.rhs_dtype or self.is_beyond_lax(options):
            return {}
        step = self.step(options)
        arguments = step.arguments()
        transposed = call(
            "lax.conv_transpose",
            *operands,
            tuple(w.input_dilation for w in self.windows),
            arguments["padding"],
            rhs_dilation=arguments["rhs_dilation"],
            dimension_numbers=step.dimension_numbers(),
            **step.keywords(),
        )
        return {"conv_transpose": transposed}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        if options.rhs_dtype or self.is_beyond_lax(options):
            return {}
        step = self.step(options)
        rank = len(self.windows)
        (x, w) = operands
        found = {
            "zero_feature_groups": step.lax_call(x, w, feature_group_count=0),
            "zero_batch_groups": step.lax_call(x, w, batch_group_count=0),
            "both_group_counts": step.lax_call(x, w, feature_group_count=2, batch_group_count=2),
            "extra_stride": step.lax_call(x, w, window_strides=(*self.strides, 1)),
            "extra_padding": step.lax_call(x, w, padding=((0, 0),) * (rank + 1)),
            "kernel_rank": step.lax_call(x, f"{w}[None]"),
        }
        if self.in_features:
            found["feature_mismatch"] = step.lax_call(x, f"jnp.repeat({w}, 2, {self.specs[1][1]})")
        if rank:
            found["zero_stride"] = step.lax_call(x, w, window_strides=(0,) * rank)
            found["negative_stride"] = step.lax_call(x, w, window_strides=(-1,) * rank)
            found["zero_input_dilation"] = step.lax_call(x, w, lhs_dilation=(0,) * rank)
            found["zero_kernel_dilation"] = step.lax_call(x, w, rhs_dilation=(0,) * rank)
        return found
