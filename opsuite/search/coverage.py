"""What a session checked: corners, and pairs of corner, dtype and context."""

import collections
import itertools
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.history import Checked, Reach
from opsuite.errors import CaseError
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.program.dtypes import family
from opsuite.results.outcome import Outcome

# Another entry point, or an invalid call, exists for some geometries only, so neither is paired with corners.
_UNPAIRED = ("doors", "invalid")
Combination = tuple[str, ...]


def items_of(case: Case) -> list[Combination]:
    return list(_items(case.op, case.corners, [family(case.dtype)], list(case.kinds)))


def _items(op: str, corners: list[str], families: list[str], kinds: list[str]) -> Iterator[Combination]:
    dtypes = [f"dtype:{name}" for name in families]
    contexts = [f"context:{kind}" for kind in kinds]
    paired = [f"context:{kind}" for kind in kinds if kind not in _UNPAIRED]
    yield from ((op, corner) for corner in corners)
    for first, second in ((corners, dtypes), (corners, paired), (dtypes, contexts)):
        yield from itertools.product([op], first, second)


def _takes(op: str, dtype: str) -> bool:
    try:
        Case(OPERATORS[op].geometry(), dtype)
    except CaseError:
        return False
    return True


class Coverage:
    def __init__(self) -> None:
        self._checked: set[Combination] = set()
        self._refused: set[Combination] = set()
        self._table: dict[str, dict[str, collections.Counter[str]]] = {}

    def add(self, case: Case, outcome: Outcome) -> None:
        self._table.setdefault(case.op, {}).setdefault(case.dtype, collections.Counter())[outcome.verdict] += 1
        # An invalid call checks that JAX refuses it, and nothing of the geometry.
        items = [item for item in items_of(case) if not case.context.mistake or item[-1] == "context:invalid"]
        if outcome.passed or outcome.failed:
            self._checked.update(items)
        elif outcome.verdict == "unsupported":
            self._refused.update(items)

    def checked(self, domain: Domain | None) -> Checked:
        """With the domain that was drawn from, also what was reached of it."""
        verdicts = {op: {dtype: dict(counts) for dtype, counts in row.items()} for op, row in self._table.items()}
        if domain is None:
            return Checked(verdicts)
        feasible: list[Combination] = []
        for op in domain.ops:
            families = list(dict.fromkeys(family(dtype) for dtype in domain.dtypes if _takes(op, dtype)))
            own = domain.signature.corners if domain.signature and op not in BUILT_IN else []
            feasible += _items(op, [*OPERATORS[op].corners, *own], families, domain.contexts_of(op))
        return Checked(verdicts, *(self._reach([item for item in feasible if len(item) == n]) for n in (2, 3)))

    def _reach(self, items: list[Combination]) -> Reach:
        missed = [item for item in items if item not in self._checked]
        refused = tuple(" ".join(item) for item in missed if item in self._refused)
        never = tuple(" ".join(item) for item in missed if item not in self._refused)
        return Reach(len(items), len(items) - len(missed), refused, never)
