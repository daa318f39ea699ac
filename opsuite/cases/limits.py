"""The largest case that runs unless the user asks for more, and the largest that is judged in full."""

from opsuite.cases.case import Case
from opsuite.ops.kernel.geometry import Kernel
from opsuite.program.dtypes import DTYPES
from opsuite.steps.contraction import Contraction

MAX_ELEMENTS = 1 << 34
"""In any one array."""
MAX_WORK = 1 << 46
"""Multiplications, roughly."""
FULL_ELEMENTS = 1 << 25
"""Up to these the reference works out every element. It holds a few float64 copies of each array."""
FULL_WORK = 1 << 33
_FULL_WORK_OF_A_PRODUCT = 1 << 30
_FULL_OF_AN_EXAMPLE = 1 << 21, 1 << 30
"""Elements and work, for a kernel's example arguments whose smaller copies are judged in full."""


def over_limit(case: Case, max_elements: int = FULL_ELEMENTS, max_work: int = FULL_WORK) -> str | None:
    """The limit that `case` passes, if any."""
    if case.plan.reference.elements > max_elements:
        return f"an array has more than {max_elements} elements (--max-elements)"
    if case.plan.work > max_work:
        return f"more than {max_work} multiplications (--max-work)"
    return None


def restores_a_size(case: Case) -> bool:
    """Whether it has a size of a kernel's example arguments that other cases scale down."""
    return isinstance(case.geometry, Kernel) and case.geometry.restores_a_size


def is_large(case: Case) -> bool:
    """Whether it is judged by samples and checksums, where its steps allow that."""
    if over_limit(case, FULL_ELEMENTS, FULL_WORK):
        return True
    if restores_a_size(case) and over_limit(case, *_FULL_OF_AN_EXAMPLE):
        return True
    if case.plan.work < _FULL_WORK_OF_A_PRODUCT:
        return False
    # A checksum loses nothing where the result's type holds every sum of small integers.
    steps = [node for node in case.plan.reference.nodes if node.step]
    if len(steps) != 1 or not isinstance(steps[0].step, Contraction):
        return False
    dtype = DTYPES[steps[0].type.dtype]
    return dtype.kind in ("float", "int") and dtype.bits >= 32
