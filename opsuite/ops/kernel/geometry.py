"""The sizes and options of one call of a kernel."""

import builtins
import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from opsuite.errors import CaseError, require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.kernel import features
from opsuite.ops.kernel.signature import MAX_SIZE, Argument, Example, Named, Signature, Unused, choices_in, numbers_in
from opsuite.ops.kernel.step import KernelCall, Reference
from opsuite.program import edits, records
from opsuite.program.features import Features
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Liberties
from opsuite.program.types import Input

# What a case's script and its reproducer call things of their own.
_TAKEN = re.compile(
    r"[ftug][\d_]+|f|y|d\d.*|run|target|jax|jnp|np|lax|os|sys|importlib|data|noise|poison|result|got|want|varying|"
    r"mesh|shard|sharded|laid_out|each|differs|device|ops|faulthandler|resource|kernel_under_test|Format|Layout"
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Kernel(Geometry):
    sizes_: Named = dataclasses.field(default_factory=Named)
    options: Named = dataclasses.field(default_factory=Named)
    gradient: str | None = None
    """The argument whose gradient is checked, in place of the results."""
    signature: Signature | None = None
    """What the kernel declared when the case was drawn. It runs on what the kernel declares now."""
    reference: Reference | None = None
    """A worker adds it, and it is never stored."""

    op = "kernel"

    def __post_init__(self) -> None:
        for name, size in self.sizes_.items():
            require(type(size) is int and 0 < size <= MAX_SIZE, f"{name}={size!r:.40} must be a size of at least 1")
        if not (signature := self.signature):
            return
        for kind, given, wanted in (
            ("sizes", self.sizes_, signature.sizes),
            ("options", self.options, signature.options),
        ):
            require(set(given) == set(wanted), f"the kernel's {kind} are {', '.join(wanted) or 'none'}")
        for name, size in self.sizes_.items():
            require(size in signature.allowed(name, self.values), f"the kernel does not take such a size {name}")
        for name in signature.objects:
            require(self.options[name] in signature.options[name], f"the kernel has no such value of {name}")
        named = [None, *(argument.name for argument in signature.arguments)]
        require(self.gradient in named, f"gradient={self.gradient!r:.40} is no argument of the kernel")

    def to_json(self) -> records.Json:
        return {"sizes": {}, "options": {}} | records.encode(self)

    def under(self, signature: Signature) -> Self:
        """An option that it lacks gets its simplest value. May raise `CaseError`."""
        options = signature.simplest_options | self.options
        return dataclasses.replace(self, options=options, signature=signature, reference=None)

    @functools.cached_property
    def values(self) -> dict[str, int]:
        """What a shape may name."""
        return numbers_in(self.options) | dict(self.sizes_)

    @functools.cached_property
    def tiles(self) -> dict[str, int]:
        """The options that may be the widths of tiles."""
        return {name: value for name, value in numbers_in(self.options).items() if value > 1}

    @property
    def example(self) -> Example | None:
        return self.signature.example if self.signature else None

    @property
    def scaled_down(self) -> list[str]:
        """The sizes that are smaller than those of the example arguments."""
        own = self.example.sizes if self.example else Named()
        return [name for name, size in own.items() if self.sizes_[name] < size]

    @property
    def restores_a_size(self) -> bool:
        """Whether it has a size of the example arguments that other cases scale down."""
        return bool(self.example and len(self.scaled_down) < len(self.example.sizes))

    def restored(self, names: Iterable[str]) -> Self:
        """With these sizes as the example arguments have them."""
        assert self.example
        sizes = self.sizes_ | {name: self.example.sizes[name] for name in names}
        return dataclasses.replace(self, sizes_=sizes, reference=None)

    @property
    def gradient_slot(self) -> int | None:
        names = [argument.name for argument in self.signature.arguments] if self.signature else []
        return names.index(self.gradient) if self.gradient in names else None

    @functools.cached_property
    def _program(self) -> Program | None:
        return self.reference.program(self.gradient_slot) if self.reference else None

    def arguments(self, dtype: str) -> tuple[Input, ...]:
        """Those that are drawn."""
        return tuple(
            x.input(_in_a_script(x.name), dtype, self.values) for x in (self.signature or Signature()).arguments
        )

    @property
    def _handed(self) -> tuple[Argument, ...]:
        """The arguments that the kernel gets."""
        return self.reference and self.reference.prepared or (self.signature or Signature()).arguments

    @property
    def unused(self) -> list[Unused | None]:
        return [argument.unused for argument in self._handed]

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "a kernel declares its other dtypes itself")
        arguments = [x.input(_in_a_script(x.name), options.dtype, self.values) for x in self._handed]
        cotangents = self._program.arguments[len(arguments) :] if self._program else []
        return *arguments, *(Input(f"g0_{i}", x.type, serves="cotangent") for i, x in enumerate(cotangents))

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Sequence[Node]:
        if not (self._program and self.reference):
            return []
        keywords = tuple(map(self._keyword, self.options))
        step = KernelCall(
            self._program, self.reference.bare, self.reference.keys, len(self._handed), keywords, self.gradient_slot
        )
        return program.apply(step, *operands).results

    def _keyword(self, name: str) -> str:
        assert self.signature
        if name in self.signature.objects:
            return f"{name}=target.OPTIONS[{name!r}][{self.signature.options[name].index(self.options[name])}]"
        return f"{name}={self.options[name]!r}"

    def preparation(self, drawn: Sequence[str], prepared: Sequence[str]) -> str:
        """The line of a script that calls `prepare`."""
        assert self.reference
        given = [f"*map(jnp.asarray, [{', '.join(drawn)}])", *map(self._keyword, self.reference.prepare_options)]
        results = f"jax.tree.leaves(target.prepare({', '.join(given)}))"
        return f"[{', '.join(prepared)}] = [np.array(jnp.asarray(each)) for each in {results}]"

    def liberties(self, reference: Program) -> Liberties:
        bits = self.signature.operand_bits if self.signature else None
        return Liberties.of(reference.data_types, bits, bool(self.gradient))

    def describe(self) -> str:
        return " ".join(choices_in([*self.sizes_.items(), *self.options.items()], [self.gradient]))

    def features(self) -> Features:
        own = features.of_call(self.sizes_, self.options, self.tiles)
        if self.example:  # With two values to a size, one would exceed another by chance.
            own = {name: value for name, value in own.items() if not features.compares_sizes(name)}
        return super().features() | own

    def corners(self) -> list[str]:
        own = features.of_call(self.sizes_, self.options, self.tiles)
        related = filter(None, map(features.named, filter(features.relates_to_tile, own)))
        return [*choices_in(self.options.items(), [self.gradient]), *(x.about.removesuffix(".") for x in related)]

    def traits(self) -> list[str]:
        # A tile that is no option is likely a power of two as well.
        classes = {name: ((size - 1).bit_length() // 2, size % 8 == 0) for name, size in self.sizes_.items()}
        return [f"{name}={size}" for name, size in classes.items()]

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        return transform in ("vmap", "scan")

    def sizes(self) -> list[int]:
        return list(self.sizes_.values())

    def resized(self, resize: Callable[[int], int]) -> Self:
        return self._with({name: resize(size) for name, size in self.sizes_.items()}, self.options)

    def _with(self, sizes: Mapping[str, int], options: Named) -> Self:
        fitted = self.signature.nearest(sizes, options) if self.signature else Named(sizes)
        return dataclasses.replace(self, sizes_=fitted, options=options, reference=None)

    def _changed(self, sizes: Mapping[str, int], options: Named) -> Iterator[Self]:
        with contextlib.suppress(CaseError):
            if (other := self._with({**self.sizes_, **sizes}, options)) != self:
                yield other

    def _with_options(self, changes: Mapping[str, Any]) -> Iterator[Self]:
        """First with each size as many tiles long as it was, and as near to a tile's edge."""
        options = self.options | changes
        new = numbers_in(changes)
        ratios = dict.fromkeys(
            (old, new[name]) for name, old in self.tiles.items() if new.get(name, old) not in (old, 0)
        )
        for old, tile in ratios:
            yield from self._changed({name: _rescaled(n, old, tile) for name, n in self.sizes_.items()}, options)
        yield from self._changed({}, options)

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        signature = self.signature or Signature()
        if self.gradient:
            for gradient in (None, *_before(signature.gradients, self.gradient)):
                yield dataclasses.replace(self, gradient=gradient, reference=None)
        yield from self._with_options(signature.simplest_options)
        for name, values in signature.options.items():
            for value in _before(values, self.options[name]):
                yield from self._with_options({name: value})
        for name, size in self.sizes_.items():
            allowed = signature.allowed(name, self.values) if self.signature else range(1, size + 1)
            edges = {count * tile + past for tile in self.tiles.values() for count in (1, 2) for past in (0, 1)}
            edges |= {size - tile for tile in self.tiles.values()}
            places = {*edits.smaller(allowed.index(size), 0), *(allowed.index(n) for n in edges if n in allowed)}
            for place in sorted(place for place in places if allowed[place] < size):
                yield from self._changed({name: allowed[place]}, self.options)

    def further(self) -> Iterator[Self]:
        signature = self.signature or Signature()
        for gradient in signature.gradients:
            yield from records.changed(self, gradient=gradient)
        for name, values in signature.options.items():
            for value in values[len(_before(values, self.options[name])) + 1 :]:
                yield from self._with_options({name: value})
        for name, size in self.sizes_.items():
            unit = signature.unit(name, self.values) if self.signature else 1
            for step in sorted({unit, size, *self.tiles.values()}):
                yield from self._changed({name: size + step}, self.options)


def _in_a_script(name: str) -> str:
    is_taken = _TAKEN.fullmatch(name) or hasattr(builtins, name) or name.endswith("_")
    return f"{name}_" if is_taken else name


def _before(values: Sequence[Any], value: Any) -> Sequence[Any]:
    return values[: values.index(value)] if value in values else values


def _rescaled(size: int, old: int, new: int) -> int:
    whole, rest = divmod(size, old)
    return whole * new + (min(rest, new - 1) if 2 * rest <= old else max(1, new - (old - rest)))
