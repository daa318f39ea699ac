"""An operation that opsuite cannot evaluate."""

import dataclasses
from typing import ClassVar

import numpy as np

from opsuite.program.dtypes import widen
from opsuite.program.edits import DTYPE, LINKED
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.step import Step
from opsuite.program.types import Shape, Type


@dataclasses.dataclass(frozen=True)
class Opaque(Step):
    """An operation of a user's program that opsuite cannot evaluate. Its result may be anything."""

    reason: str
    """The operation's name, and why it is not read if others of that name are."""
    shape: Shape = dataclasses.field(metadata=LINKED)
    dtype: str = dataclasses.field(metadata=DTYPE)
    kind = "opaque"
    why_undrawn = "It has no meaning that could be checked."
    reads: ClassVar[tuple[str, ...]] = ()

    def infer(self, *operands: Type) -> Type:
        return Type(self.shape, self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return Enclosure(np.broadcast_to(widen(np.zeros(()), self.dtype), self.shape), self.dtype).opened(True)

    def call(self, *operands: str) -> str:
        raise NotImplementedError(f"{self.reason} has no spelling in JAX")
