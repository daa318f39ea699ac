"""Gives a case its verdict. A worker's first word may need a second run, and nothing later changes what this says."""

import dataclasses
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.errors import CaseError
from opsuite.protocol.requests import Check, RoundTrip
from opsuite.protocol.target import Target
from opsuite.results.outcome import ERRATIC, OUT_OF_MEMORY, OVER_BUDGET, Outcome
from opsuite.workers.example_sizes import ExampleSizes
from opsuite.workers.worker import Cancelled, Worker

# A case that timed out, and in a fresh process still needs this share of that time, was merely slow.
_SLOW = 0.2


class Verdicts:
    def __init__(self) -> None:
        self._refused_outright: set[tuple[object, ...]] = set()
        self._holdable = {"float32"}
        self._examples = ExampleSizes()

    def of(self, worker: Worker, request: Check) -> Outcome:
        first = worker.ask(request)
        try:
            return self._settled(worker, request, first)
        except Cancelled:
            if not first.failed:
                raise
            return first  # The run is ending, and keeps it unconfirmed for `explain`.

    def _settled(self, worker: Worker, request: Check, outcome: Outcome) -> Outcome:
        if outcome == OVER_BUDGET:  # Earlier cases may have left most of that memory. This try has a new process.
            outcome = worker.ask(request)
        if outcome.verdict == "hang":
            outcome = _unless_slow(worker, request, outcome)
        if outcome.verdict == "unsupported":
            outcome = self._unless_erratic(worker, request, outcome)
        if outcome.failed:
            for dtype in sorted(request.case.plan.dtypes):
                if not self.round_trips(worker, dtype, request.target):
                    return Outcome("unsupported", f"{dtype} cannot be sent to the device and back")
        return self._examples.verdict(worker.ask, request, outcome)

    def round_trips(self, worker: Worker, dtype: str, target: Target | None) -> bool:
        """Whether the device can hold `dtype` at all. A no is not remembered, since the device may have been busy."""
        request = RoundTrip(dtype, target=target)
        # The case before may have left the process to die.
        if dtype in self._holdable or worker.ask(request) or worker.ask(request):
            self._holdable.add(dtype)
        return dtype in self._holdable

    def _unless_erratic(self, worker: Worker, request: Check, refusal: Outcome) -> Outcome:
        """A refusal by XLA is an error if the same case passes at ordinary sizes."""
        case = request.case
        if refusal.stage not in ("compiling", "running") or not refusal.specific:
            return refusal
        if request.target and request.target.whole:
            return refusal
        setting = case.context.compiler_setting
        kind = refusal.symptom, case.op, case.options, frozenset(case.plan.dtypes), case.kinds, setting
        if kind in self._refused_outright or (ordinary := _ordinary(case)) is None:
            return refusal
        other = worker.ask(dataclasses.replace(request, case=ordinary, data=None))
        if other.verdict == "unsupported" or other.failed:
            self._refused_outright.add(kind)
        if not other.passed or any(not node.type.size for node in ordinary.plan.reference.outputs[:1]):
            return refusal
        trace = dataclasses.replace(refusal.trace, erratic=True)
        return dataclasses.replace(refusal, verdict="error", summary=ERRATIC + refusal.summary, trace=trace)


def unless_crowded_out(outcome: Outcome, alone: Callable[[], Outcome]) -> Outcome:
    """Other workers may have held the memory that the device lacked."""
    if outcome.verdict == "skipped" and outcome.symptom == OUT_OF_MEMORY:
        return alone()
    return outcome


def _unless_slow(worker: Worker, request: Check, hang: Outcome) -> Outcome:
    """A request that is impatient or has a limit expects a hang, and a fresh one is a second try already."""
    if request.patience < 1 or request.limit or request.fresh:
        return hang
    again = worker.ask(dataclasses.replace(request, fresh=True, patience=2 * request.patience))
    if again.passed and again.seconds > _SLOW * hang.trace.timeout:
        return again
    return hang


def _ordinary(case: Case) -> Case | None:
    """The case with no size that a compiler would simplify away, and no neighbour but those that change types."""
    neighbours = tuple(n for n in case.context.neighbours if n.kind in ("convert", "matmul"))
    size = 4 if len(case.geometry.sizes()) <= 7 else 2
    try:
        geometry = case.geometry.resized(lambda old: size if old < size else min(old - old % size, 16))
        context = dataclasses.replace(case.context, neighbours=neighbours)
        result = dataclasses.replace(case, geometry=geometry, context=context)
    except CaseError:
        return None
    # An uneven split needs collectives that an even one does without, and a backend may lack those for good.
    same_split = result.features.get("uneven_split") == case.features.get("uneven_split")
    # Constants may let the compiler do without the operation that it refuses.
    is_run = result.plan.parameters and result.plan.baked <= {"data"}
    if result != case and same_split and is_run and result.plan.work < 10**8:
        return result
    return None
