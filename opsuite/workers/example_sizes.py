"""A kernel with example arguments promises nothing of other sizes, so a failure at smaller ones must be borne out."""

import dataclasses
from collections.abc import Callable, Sequence

from opsuite.cases.limits import restores_a_size
from opsuite.ops.kernel.geometry import Kernel
from opsuite.protocol.requests import Check
from opsuite.results.outcome import NOT_BORNE_OUT, ONLY_SCALED_DOWN, Outcome

Ask = Callable[[Check], Outcome]


class ExampleSizes:
    def __init__(self) -> None:
        self._outcomes: dict[tuple[object, ...], Outcome] = {}
        """Many scaled cases ask about the same large one."""

    def verdict(self, ask: Ask, request: Check, outcome: Outcome) -> Outcome:
        """A failure stands if it shows at the example's own sizes.

        Where those cannot be run, it stands if no number in the code may be a size, or if it shows with each scaled
        size restored in turn.
        """
        kernel = request.case.geometry
        if not (outcome.failed and isinstance(kernel, Kernel)):
            return outcome
        if restores_a_size(request.case) and (outcome.verdict == "hang" or outcome.trace.max_memory):
            return Outcome("skipped", f"it may be too large for this machine: {outcome.summary}")
        if not (kernel.example and kernel.scaled_down):
            return outcome
        own = self._restored(ask, request, outcome, kernel.scaled_down)
        if own.verdict in (outcome.verdict, "wrong"):
            if own.mismatch and outcome.mismatch and own.mismatch.spares_example:
                return dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, spares_example=True))
            return outcome
        if not own.checked and not kernel.example.may_fix_sizes:
            return outcome
        tried = [own]
        for name in kernel.scaled_down:
            if not tried[-1].is_free_of(outcome):
                tried.append(self._restored(ask, request, outcome, [name]))
        if tried[-1].is_free_of(outcome):
            return Outcome("unsupported", f"{ONLY_SCALED_DOWN}: {outcome.summary}", ONLY_SCALED_DOWN)
        if not own.passed and all(other.verdict == outcome.verdict for other in tried[1:]):
            return outcome
        return Outcome("skipped", outcome.summary, NOT_BORNE_OUT)

    def _restored(self, ask: Ask, request: Check, failure: Outcome, names: Sequence[str]) -> Outcome:
        """It runs first on the data that failed, which a large case might not get."""
        assert isinstance(kernel := request.case.geometry, Kernel)
        case = dataclasses.replace(request.case, geometry=kernel.restored(names))
        key = request.target, case.id_without("seed"), failure.data and failure.data.name
        if key in self._outcomes:
            return self._outcomes[key]
        outcome = ask(dataclasses.replace(request, case=case, data=failure.data, seeds=0))
        if outcome.checked:
            self._outcomes[key] = outcome
        return outcome
