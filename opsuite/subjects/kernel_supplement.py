"""What opsuite knows of a kernel beyond its declarations. It travels to a worker in the same namespace."""

import dataclasses
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsuite.ops.kernel.signature import Signature

_ATTRIBUTE = "_opsuite_supplement"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Supplement:
    example_values: Sequence[np.ndarray] = ()
    """Of the drawn arguments, where the example has values for them all."""
    caveats: tuple[str, ...] = ()
    """What is never tried."""
    binding: str = ""
    """The source that turns the user's module into a kernel file."""
    prepare_binding: tuple[str, ...] = ()
    """The lines that a script needs before it can call `prepare`."""
    signature: Signature | None = None
    """As a test read it. The words for objects among the options may change on their way through a pickle."""
    interpret_mode: Any = None
    """The mode of Pallas's TPU interpreter that is in force in a test."""


def supplement_of(namespace: Any) -> Supplement:
    """That of a user's own kernel file is empty."""
    return getattr(namespace, _ATTRIBUTE, Supplement())


def supplemented(namespace: types.SimpleNamespace, supplement: Supplement) -> types.SimpleNamespace:
    """A copy of the namespace, which has that supplement."""
    return types.SimpleNamespace(**vars(namespace) | {_ATTRIBUTE: supplement})
