"""Literal arrays. Derivatives need zeros, so this is the one kind of step that the core itself knows."""

import dataclasses
import functools
import graphlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.edits import DTYPE, SIZE, along
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation, Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Operation
from opsuite.program.promises import Device
from opsuite.program.records import changed
from opsuite.program.step import Step, call, dtype_source, listed
from opsuite.program.types import Input, Shape, Type

if TYPE_CHECKING:
    from opsuite.program.sampling import Sampler

_PLAIN = {"0", "-0.0", "1", "-1", "2", "0.5", "inf", "-inf", "nan", "0j"}
_GENERATED = ("2", "3", "1", "6", "4", "7", "5")
_PARSERS = {"float": float, "complex": complex}


@dataclasses.dataclass(frozen=True)
class Constant(Step):
    """Numbers that stand in the program itself."""

    values: str = "0"
    """Parted by spaces, as text, since JSON has no NaN. They repeat until the shape is full."""
    shape: Shape = dataclasses.field(default=(), metadata=SIZE | along(-1))
    dtype: str = dataclasses.field(default="float32", metadata=DTYPE)
    private: bool = dataclasses.field(default=False, compare=False)
    """Whether the values come from a user's program, and so are not for the files that users commit."""
    kind = "constant"
    why_undrawn = "It is drawn as an operand of other steps."

    def __post_init__(self) -> None:
        if self.is_plain:
            object.__setattr__(self, "private", False)

    @property
    def is_plain(self) -> bool:
        """Whether it is one number that tells nothing of the program that it stands in."""
        return self.values in _PLAIN

    def generated(self) -> Self:
        """The same constant with values of opsuite's."""
        count = min(len(self.values.split()), len(_GENERATED))
        if self.dtype == "bool":
            return dataclasses.replace(self, values="1 0 1", private=False)
        return dataclasses.replace(self, values=" ".join(_GENERATED[:count]), private=False)

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """Rounded to the dtype."""
        return parsed(self.values, self.dtype)

    @functools.cached_property
    def _enclosure(self) -> Enclosure:
        if len(self.numbers) == 1:
            one = Enclosure.of(self.numbers[0], self.dtype)
            return dataclasses.replace(one.moved(lambda x: np.broadcast_to(x, self.shape)), verbatim=one.verbatim)
        return Enclosure.of(np.resize(self.numbers, self.shape), self.dtype)

    def infer(self, *operands: Type) -> Type:
        require(not operands and min(self.shape, default=0) >= 0, "a constant has a shape, and no operand")
        require(len(self.numbers), "a constant has at least one value")
        return Type(self.shape, self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return self._enclosure

    @property
    def is_uniform(self) -> bool:
        return len(self.numbers) == 1

    def sampled(self, sampler: "Sampler", node: Node, places: np.ndarray) -> Node:
        return sampler.known(self.numbers[places % len(self.numbers)], self.dtype)

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return not widen(self.numbers, self.dtype).any()

    def call(self, *operands: str) -> str:
        dtype = dtype_source(self.dtype)
        if len(self.numbers) == 1:
            number = spelt(self.numbers, self.dtype)[0]
            return call("jnp.full", self.shape, call("np.uint64", number) if self.dtype == "uint64" else number, dtype)
        flat = call("jnp.array", listed(spelt(np.resize(self.numbers, self.shape), self.dtype)), dtype)
        return flat if len(self.shape) == 1 else f"{flat}.reshape({self.shape})"

    def simpler(self) -> Iterator[Self]:
        words = self.values.split()
        if self.values in ("0", "1", "2"):
            return
        plainer = words[:3] if len(words) > 1 else ["1", "2"]
        for values in dict.fromkeys(plainer):
            yield from changed(self, values=values)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return literal(program, op.attributes["value"], op.results[0], private=True)


@functools.lru_cache(64)
def parsed(text: str, dtype: str) -> np.ndarray:
    """A flat array of the numbers in `text`. Not to be changed."""
    kind = DTYPES[dtype].kind
    try:
        numbers = [_PARSERS.get(kind, int)(word) for word in text.split()]
        exact = np.array(numbers) if kind in _PARSERS else np.array([n % 2**64 for n in numbers], np.uint64).view("i8")
    except ValueError:
        raise CaseError(f"values={text!r:.60} must be numbers of {dtype}") from None
    with np.errstate(all="ignore"):
        return exact.astype(DTYPES[dtype].numpy)


def text_of(array: np.ndarray, dtype: str) -> str:
    """What `parsed` reads."""
    numbers = Enclosure(widen(array, dtype), dtype).numbers.ravel().tolist()
    return " ".join(repr(n).strip("()").removesuffix(".0") if repr(n) != "-0.0" else "-0.0" for n in numbers)


def given_array(spec: Input) -> np.ndarray:
    return np.resize(parsed(spec.values or "0", spec.type.dtype), spec.type.shape)


def spelt(array: np.ndarray, dtype: str) -> list[str]:
    """The Python source of each element."""

    def source(word: str) -> str:
        # Python reads `1-0j` as a difference, which loses the sign of the zero.
        if "j" in word and ("n" in word or word.endswith("-0j") or word.startswith(("-0+", "-0-"))):
            return f"complex({word!r})"
        return word.replace("nan", "np.nan").replace("inf", "np.inf")

    return list(map(source, text_of(array, dtype).split()))


def literal(program: Program, array: Any, type: Type, private: bool = False) -> Node:
    array = np.asarray(array)
    words = text_of(array if any(array.strides) else array.flat[:1], type.dtype).split() or ["0"]
    if len(set(words)) == 1:
        words = words[:1]
    return program.apply(Constant(" ".join(words), type.shape, type.dtype, private))


def full(program: Program, value: complex, type: Type) -> Node:
    """One number in every element."""
    if type.kind == "complex":
        number = value
    elif type.inexact:
        number = value.real
    else:
        number = int(value.real)
    return program.apply(Constant(repr(number).strip("()"), type.shape, type.dtype))


def known(node: Node) -> np.ndarray | None:
    """The node's values, if they depend on no input and are exact."""
    sources: dict[Node, tuple[Node, ...]] = {}
    waiting = [node]
    while waiting:  # It stops at the first input, since a long program asks this at each of its sums.
        each = waiting.pop()
        if not each.step:
            return None
        if each not in sources:
            sources[each] = each.operands
            waiting += each.operands
    nodes = graphlib.TopologicalSorter(sources).static_order()
    values: dict[Node, Enclosure] = {}
    Evaluation(Device()).extend(nodes, values)
    return None if values[node].doubtful else values[node].numbers
