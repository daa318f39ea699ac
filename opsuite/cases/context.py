"""What surrounds an operator, and so decides which path it takes through the compiler."""

import dataclasses
from typing import Literal

from opsuite.cases.compiler_settings import COMPILER_SETTINGS, DEFAULT, CompilerSetting
from opsuite.errors import at_least, require
from opsuite.program.dtypes import canonical
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.promises import Algorithm, Precision

RESULT = -1
"""Names the result where a field otherwise counts operands."""

NeighbourKind = Literal[
    "transpose",
    "reshape",
    "slice",
    "pad",
    "reverse",
    "concatenate",
    "broadcast",
    "convert",
    "bias",
    "scale",
    "relu",
    "residual",
    "sum",
    "matmul",
    "product",
    "square",
    "select",
    "roll",
    "dynamic_slice",
    "dynamic_update",
    "shortcut",
    "again",
    "twin",
]
SPANNING = ("pad", "reverse", "bias", "product")


@dataclasses.dataclass(frozen=True)
class Constant:
    """Bakes an operand into the program."""

    operand: int = 0
    values: Literal["data", "splat", "zero", "identity"] = "data"


@dataclasses.dataclass(frozen=True)
class Neighbour:
    """One operation before operand `on`, or after the result. `neighbours.py` says what each kind reads.

    Axes count modulo the rank, so that a neighbour outlives changes to the geometry.
    """

    kind: NeighbourKind = dataclasses.field(metadata=LINKED)
    on: int = dataclasses.field(default=RESULT, metadata=LINKED)
    axis: int = 0
    amount: int = 1
    low: int = 0
    high: int = 0
    dtype: str | None = dataclasses.field(default=None, metadata=LINKED)
    span: int = 1
    """How many axes, from `axis` on."""

    def __post_init__(self) -> None:
        at_least(0, axis=self.axis, span=self.span)
        require(self.span == 1 or self.kind in SPANNING, f"only {', '.join(SPANNING)} have a span")
        at_least(1, amount=self.amount)
        require((self.kind == "convert") == bool(self.dtype), "a convert, and no other neighbour, has a dtype")
        if self.dtype:
            object.__setattr__(self, "dtype", canonical(self.dtype))


@dataclasses.dataclass(frozen=True)
class Transform:
    """`grad` for one operand, or `jvp`, `vmap` or `scan` over some. Axes count modulo the new rank."""

    kind: Literal["grad", "jvp", "vmap", "scan"] = dataclasses.field(metadata=LINKED)
    operands: tuple[int, ...] = (0,)
    axes: tuple[int, ...] = ()
    """The mapped axis of each of `operands`, 0 where left out."""
    out_axis: int = 0
    size: int = dataclasses.field(default=1, metadata=SIZE)

    def __post_init__(self) -> None:
        at_least(0, operands=self.operands, axes=self.axes, out_axis=self.out_axis)
        require(1 <= self.size <= 64, f"size={self.size} must be from 1 to 64")
        require(0 < len(self.operands) == len(set(self.operands)), f"operands={self.operands} must be distinct")
        require(self.kind != "grad" or len(self.operands) == 1, "grad takes one operand")
        require(self.kind == "vmap" or not (self.axes or self.out_axis), "only vmap has axes")
        require(not self.derivative or self.size == 1, "only vmap and scan have a size")

    @property
    def derivative(self) -> bool:
        return self.kind in ("grad", "jvp")


@dataclasses.dataclass(frozen=True)
class Placement:
    """One axis of an operand or of the result: split over mesh axis `over`, or innermost in memory."""

    array: int = dataclasses.field(default=0, metadata=LINKED)
    axis: int = 0
    over: int = 0

    def __post_init__(self) -> None:
        at_least(0, axis=self.axis, over=self.over)


@dataclasses.dataclass(frozen=True)
class Sharding:
    mesh: tuple[int, ...] = dataclasses.field(default=(2,), metadata=SIZE)
    splits: tuple[Placement, ...] = ()
    replicated: tuple[int, ...] = ()
    """Arrays pinned to every device. Under automatic axes the compiler places those left unsaid."""
    explicit: bool = False

    def __post_init__(self) -> None:
        at_least(2, mesh=self.mesh)
        require(len(self.mesh) in (1, 2), f"mesh={self.mesh} must have one or two axes")
        require(self.splits, "a sharding needs at least one split")
        uses = [(split.array, split.over) for split in self.splits]
        require(len(set(uses)) == len(uses), "an array is split over each mesh axis at most once")
        require(max(over for _, over in uses) < len(self.mesh), f"a split names an axis that {self.mesh} lacks")
        require(not {array for array, _ in uses} & set(self.replicated), "an array is both split and replicated")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Context:
    """The default is the bare operator under `jit`, on parameters."""

    sharding: Sharding | None = None
    transforms: tuple[Transform, ...] = ()
    """Innermost first."""
    neighbours: tuple[Neighbour, ...] = ()
    """On each array, nearest to the operator first."""
    constants: tuple[Constant, ...] = ()
    same_operand: bool = False
    """Feeds one array to the first two operands."""
    eager: bool = False
    precision: Literal[Precision, Algorithm] | None = None
    layouts: tuple[Placement, ...] = ()
    donate: bool = False
    door: str | None = None
    """Another JAX function that says the same geometry, such as `einsum`."""
    mistake: str | None = None
    """A named change that makes the call invalid."""
    threads: int = 1
    """Calls the program from this many threads at once."""
    every_device: bool = False
    """Runs the program on each device in turn."""
    compiler_setting: str = dataclasses.field(default=DEFAULT, metadata=LINKED)
    """How XLA is set up, by its name in `COMPILER_SETTINGS`."""

    def __post_init__(self) -> None:
        require(1 <= self.threads <= 64, f"threads={self.threads} must be from 1 to 64")
        require(not (self.every_device and (self.sharding or self.layouts)), "every_device excludes any placement")
        known = self.compiler_setting in COMPILER_SETTINGS
        require(known, f"compiler_setting={self.compiler_setting!r:.60} must be one of {', '.join(COMPILER_SETTINGS)}")
        require(not (self.eager and self.compiler.options), "compiler options need `jit`, which eager excludes")

    @property
    def compiler(self) -> CompilerSetting:
        return COMPILER_SETTINGS[self.compiler_setting]

    @property
    def kinds(self) -> tuple[str, ...]:
        """Which of `ops.base.CONTEXTS` are in use."""
        used = {
            "constants": self.constants or self.same_operand,
            "transforms": self.transforms or self.eager,
            "neighbours": self.neighbours,
            "precision": self.precision,
            "layout": self.layouts or self.donate,
            "sharding": self.sharding,
            "doors": self.door,
            "invalid": self.mistake,
        }
        return tuple(kind for kind, value in used.items() if value)

    def describe(self) -> str:
        words = [f"{_spelt(n, n.dtype)}@{_array(n.on)}" for n in self.neighbours]
        words += [f"constant({c.operand},{c.values})" for c in self.constants]
        words += [_spelt(t, *t.operands) for t in self.transforms]
        if self.sharding:
            splits = ",".join(f"{_array(s.array)}[{s.axis}]" for s in self.sharding.splits)
            mode = "explicit" if self.sharding.explicit else "auto"
            words.append(f"sharded({splits} on {'x'.join(map(str, self.sharding.mesh))} {mode})")
        words += [f"innermost({_array(layout.array)}[{layout.axis}])" for layout in self.layouts]
        words += [name for name in ("same_operand", "eager", "donate", "every_device") if getattr(self, name)]
        words += [f"{name}={value}" for name in ("precision", "door", "mistake") if (value := getattr(self, name))]
        if self.compiler_setting != DEFAULT:
            words.append(f"compiler_setting={self.compiler_setting}")
        if self.threads > 1:
            words.append(f"threads={self.threads}")
        return " ".join(words)


def _spelt(record: Neighbour | Transform, *first: object) -> str:
    """As a call, with the numbers that are not at their defaults."""
    numbers = (
        name for name in ("axis", "amount", "low", "high", "span", "axes", "out_axis", "size") if hasattr(record, name)
    )
    named = (f"{name}={value}" for name in numbers if (value := getattr(record, name)) != getattr(type(record), name))
    arguments = ",".join([*(str(item) for item in first if item is not None), *named]).replace(" ", "")
    return f"{record.kind}({arguments})" if arguments else record.kind


def _array(index: int) -> str:
    return "out" if index == RESULT else f"in{index}"
