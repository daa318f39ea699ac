"""All that one run of a program leaves for a comparison, and its file: NumPy's zip of arrays, with no pickle."""

import dataclasses
import functools
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from opsuite.errors import InputError
from opsuite.program import records
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type
from opsuite.results.environment import Environment
from opsuite.results.inspection import Share
from opsuite.results.outcome import Verdict

SUFFIX = ".npz"
SAMPLES = 32
_FORMAT = 1
ArrayKind = Literal["actual", "exact", "argument"]


@dataclasses.dataclass(frozen=True)
class ValueSketch:
    """One value that the program computed, in one turn of the loops around it."""

    kind: str
    """Of its operation. It is empty for an argument or a constant."""
    type: Type
    place: str = ""
    line: str = ""
    operands: tuple[int, ...] = ()
    """Earlier sketches."""
    constants: tuple[float, ...] = ()
    """The scalar ones among its operands."""
    rounding: float = 0.0
    """The relative error that its operation had on the device."""
    is_near_tie: bool = False
    """Whether it is a discrete choice that rounding could change."""
    attributes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    is_opaque: bool = False
    """Whether it cannot be evaluated, so that its exact value is just what the device gave."""
    digest: int | None = None
    """Of its bits on the device."""


@dataclasses.dataclass(frozen=True)
class Trail:
    """The values along a program. Each array has a row for each sketch, with NaN where nothing is known."""

    sketches: tuple[ValueSketch, ...]
    moments: np.ndarray
    """Means of the exact value that do not depend on the order of its elements."""
    exact: np.ndarray
    """Some of its elements, at flat places that depend only on its size."""
    noisy: np.ndarray
    """The same under simulated rounding."""
    device: np.ndarray


@dataclasses.dataclass(frozen=True)
class Result:
    """The errors are `measures`."""

    type: Type
    allowed: tuple[float, ...] = ()
    """The error that rounding may give it. It is empty where the program was not evaluated."""
    of_constants: tuple[float, ...] = ()
    """How far its exact value moves if each constant is rounded otherwise."""
    is_tight: bool = False
    sketch: int | None = None
    name: str = ""

    @property
    def is_named(self) -> bool:
        """Whether its place in a tree has a key or a field, and not just numbers."""
        return "'" in self.name or "." in self.name


@dataclasses.dataclass(frozen=True)
class Argument:
    leaf: int
    """Its place among the leaves of `args`."""
    type: Type
    digest: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Side:
    format: int
    program: str
    """The file's base name."""
    way: str = ""
    """Unless it ran as it stands."""
    is_sharded: bool = False
    environment: Environment
    verdict: Verdict
    summary: str = ""
    place: str = ""
    doubt: str = ""
    """What was not judged."""
    tie: str = ""
    """The place of the first choice that rounding could change."""
    is_impure: bool = False
    """Whether it gave other results than the program that JAX traces, though that runs rightly."""
    notes: tuple[str, ...] = ()
    shares: tuple[Share, ...] = ()
    exposed: int | None = None
    """The digest of its results when no operation is fused with another."""
    arguments: tuple[Argument, ...] = ()
    results: tuple[Result, ...] = ()
    sketches: tuple[ValueSketch, ...] = ()


new_side = functools.partial(Side, format=_FORMAT)


def write(path: str, side: Side, trail: Trail, arrays: Mapping[tuple[ArrayKind, int], np.ndarray]) -> None:
    """`arrays` has the results by position, and the arguments by leaf."""
    text = json.dumps(records.encode(dataclasses.replace(side, sketches=trail.sketches)))
    named = {f"{kind}{index}": bytes_of(array) for (kind, index), array in arrays.items()}
    named |= {name: getattr(trail, name) for name in ("moments", "exact", "noisy", "device")}
    np.savez(path, side=np.frombuffer(text.encode(), np.uint8), **named)


def is_saved_run(path: Path) -> bool:
    """Weights may be in a file of the same kind."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "side.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return not path.stat().st_size


def bytes_of(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Saved:
    """A side in its file. Each array is read when it is asked for."""

    def __init__(self, path: str):
        self.path = path
        fields = self._fields()
        if fields.get("format") != _FORMAT:
            raise InputError(f"{path} was saved by a later opsuite; upgrade this one")
        self.side: Side = records.decode(Side, fields, path)

    def _fields(self) -> records.Json:
        text = self._read("side").tobytes()
        try:
            fields = json.loads(text)
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: {error}") from None
        return fields if isinstance(fields, dict) else {}

    def _read(self, name: str) -> np.ndarray:
        if not Path(self.path).is_file():
            raise InputError(f"{self.path} is no file")
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(f"{name}.npy") as file:
                return np.lib.format.read_array(file)
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, OSError):
            raise InputError(f"{self.path} is cut short, damaged, or no file of `opsuite diff --save`") from None

    @functools.cached_property
    def trail(self) -> Trail:
        return Trail(self.side.sketches, *map(self._read, ("moments", "exact", "noisy", "device")))

    def actual(self, position: int) -> np.ndarray:
        return self._typed(f"actual{position}", self.side.results[position].type)

    def exact(self, position: int) -> np.ndarray:
        """In the type that `widen` gives."""
        type = self.side.results[position].type
        wide = {"float": "float64", "complex": "complex128"}.get(DTYPES[type.dtype].kind, "int64")
        return self._typed(f"exact{position}", Type(type.shape, wide))

    def argument(self, argument: Argument) -> np.ndarray:
        return self._typed(f"argument{argument.leaf}", argument.type)

    def _typed(self, name: str, type: Type) -> np.ndarray:
        return self._read(name).view(DTYPES[type.dtype].numpy).reshape(type.shape)
