"""The largest case that runs unless the user asks for more."""

from opsuite.cases.case import Case

MAX_ELEMENTS = 1 << 25
"""In any one array. The oracle holds a few float64 copies of each."""
MAX_WORK = 1 << 33
"""Multiplications, roughly."""


def over_limit(case: Case, max_elements: int = MAX_ELEMENTS, max_work: int = MAX_WORK) -> str | None:
    """The limit that `case` passes, if any."""
    if case.plan.reference.elements > max_elements:
        return f"an array has more than {max_elements} elements (--max-elements)"
    if case.plan.work > max_work:
        return f"more than {max_work} multiplications (--max-work)"
    return None
