"""Names the code or the program under test, so that a worker can load it."""

import dataclasses
from pathlib import Path
from typing import Literal

from opsuite.compilers import SHIPPED

Way = Literal["", "eager", "unsharded", "each example alone"]
"""How a program runs, unless as it stands."""


@dataclasses.dataclass(frozen=True)
class BatchAxis:
    """Every array within this one of a program's arguments has its examples along this axis."""

    argument: int
    axis: int = 0


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    """A path, or the name of a module or of a shipped compiler."""
    form: Literal["file", "module", "shipped", "pickle", "object", "text"]
    """A `pickle` is what a test makes of a Python object, and an `object` one that stays in the test's process.

    `text` is StableHLO or HLO.
    """
    whole: bool = False
    """Whether it is a program that runs as it stands. Any case that is sent with it is then its outline."""
    way: Way = ""
    batch: tuple[BatchAxis, ...] = ()
    reference: str | None = None
    """The file with a kernel's reference and example arguments, where that is not the kernel's own."""

    @classmethod
    def named(cls, name: str, reference: str | None = None) -> "Target":
        """From what `--target` and `--reference` take."""
        if name in SHIPPED:
            return cls(name, "shipped")
        return cls(name, "file" if name.endswith(".py") else "module", reference=reference)

    @classmethod
    def program(cls, path: str) -> "Target":
        """From what `--whole` takes."""
        return cls(path, "file" if path.endswith(".py") else "text", whole=True)

    @property
    def is_path(self) -> bool:
        return self.form not in ("module", "shipped")

    @property
    def is_object(self) -> bool:
        """Whether only the test that made it can load it."""
        return self.form in ("pickle", "object")

    @property
    def label(self) -> str:
        """The same for `kernels`, `kernels.py` and `src/kernels.py`, so that a database can move."""
        return Path(self.name).stem if self.is_path else self.name.rpartition(".")[2]

    @property
    def shown(self) -> str:
        """For messages. Users never see the file that holds a Python object."""
        return self.label if self.is_object else self.name


def code_of(target: Target | None) -> Target | None:
    """The Python that a worker runs in order to load the target. It cannot be unloaded again."""
    if target is None or target.form == "text":
        return None
    return Target(target.name, target.form, reference=target.reference)


def label_of(target: Target | None) -> str | None:
    return target.label if target else None
