"""A refusal that comes and goes with sizes or neighbours alone is an error."""

import dataclasses
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.results.outcome import Outcome

PREFIX = "refused at some sizes or neighbours only: "


class Refusals:
    def __init__(self) -> None:
        self._outright: set[tuple[object, ...]] = set()

    def settled(self, case: Case, outcome: Outcome, run: Callable[[Case], Outcome]) -> Outcome:
        """`outcome`, or an error if it is a refusal by XLA and the same case at ordinary sizes passes."""
        if outcome.verdict != "unsupported" or outcome.stage not in ("compiling", "running") or not outcome.specific:
            return outcome
        setting = case.context.compiler_setting
        kind = outcome.symptom, case.op, case.options, frozenset(case.plan.dtypes), case.kinds, setting
        if kind in self._outright or (ordinary := _ordinary(case)) is None:
            return outcome
        other = run(ordinary)
        if other.verdict == "unsupported" or other.failed:
            self._outright.add(kind)
        if not other.passed or not ordinary.plan.reference.output.type.size:
            return outcome
        trace = dataclasses.replace(outcome.trace, erratic=True)
        return dataclasses.replace(outcome, verdict="error", summary=PREFIX + outcome.summary, trace=trace)


def _ordinary(case: Case) -> Case | None:
    """The case with no size that a compiler would simplify away, and no neighbour but those that change types."""
    neighbours = tuple(n for n in case.context.neighbours if n.kind in ("convert", "matmul"))
    size = 4 if len(case.geometry.sizes()) <= 7 else 2
    try:
        geometry = case.geometry.resized(lambda old: size if old < size else min(old - old % size, 16))
        result = dataclasses.replace(
            case, geometry=geometry, context=dataclasses.replace(case.context, neighbours=neighbours)
        )
    except CaseError:
        return None
    # An uneven split needs collectives that an even one does without, and a backend may lack those for good.
    same_split = result.features.get("uneven_split") == case.features.get("uneven_split")
    # Constants may let the compiler do without the operation that it refuses.
    is_run = result.plan.parameters and result.plan.baked <= {"data"}
    return result if result != case and same_split and is_run and result.plan.reference.work < 10**8 else None
