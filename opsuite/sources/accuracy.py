"""The sweeps of `opsuite accuracy`: each function and its derivative, in each dtype."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.errors import CaseError, InputError
from opsuite.ops.accuracy.functions import CONVERT, SWEPT
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.program.dtypes import DTYPES
from opsuite.protocol.requests import Check
from opsuite.results.accuracy import Measured
from opsuite.results.outcome import Outcome
from opsuite.sources.breaches import account_for
from opsuite.steps.allowances import DEFAULT, HIGHEST, Accuracy
from opsuite.triage.failure import Failure
from opsuite.triage.triage import Ticket

# So many arguments of all float32 take about 300 MB to judge.
_PARTS = 1 << 12
_ONE_ULP = Accuracy("tolerance", ulps=1)
# JAX or XLA has another way to compute these, or their derivatives, when asked for the highest accuracy.
_WITH_HIGHEST = ("exp", "expm1", "erfc", "logistic", "tanh")
_WIDE = ("float32", "float64", "bfloat16", "float16")


def sweeps_of(functions: Sequence[str], dtypes: Sequence[str]) -> Iterator[Case]:
    """Those that there are, function by function."""
    for function in functions:
        for dtype in dtypes:
            for accuracy in _accuracies(function, dtype):
                yield from _cases(function, dtype, accuracy)


def _accuracies(function: str, dtype: str) -> list[Accuracy]:
    if dtype == "float32":
        return [DEFAULT, HIGHEST, _ONE_ULP]
    return [DEFAULT, HIGHEST] if function in _WITH_HIGHEST and dtype in _WIDE else [DEFAULT]


def _cases(function: str, dtype: str, accuracy: Accuracy) -> Iterator[Case]:
    results: Sequence[str | None] = [None]
    if function == CONVERT:
        results = [name for name, each in DTYPES.items() if each.computes] if dtype == "float32" else _WIDE
    for result in results:
        with contextlib.suppress(CaseError):
            yield Case(Sweep(function=function, accuracy=accuracy), dtype, result)
    for operand in range(len(SWEPT[function].slopes)):
        with contextlib.suppress(CaseError):
            yield Case(Sweep(function=function, accuracy=accuracy, derivative="both", operand=operand), dtype)


@dataclasses.dataclass
class _Line:
    """What the parts of one sweep have come to."""

    outcome: Outcome | None = None
    met: set[tuple[str, ...]] = dataclasses.field(default_factory=set)
    """The kinds of breach that triage has been handed."""
    tickets: list[Ticket] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class SweepPart:
    whole: Case
    case: Case


class Sweeps(Source[SweepPart]):
    noun = "sweep"

    def __init__(self, functions: Sequence[str], dtypes: Sequence[str], exhaustive: bool):
        """Without `functions` it takes all that the target has, and without `dtypes` all that each function takes."""
        self._functions = functions
        self._dtypes = dtypes
        self._exhaustive = exhaustive
        self._lines: dict[Case, _Line] = {}
        self._lock = threading.Lock()
        self._wanted = list(sweeps_of(functions or list(SWEPT), dtypes or list(DTYPES)))
        for function in functions:
            if not any(case.features["elementwise"] == function for case in self._wanted):
                raise InputError(f"{function} is not swept on {' or '.join(dtypes)}")
        for dtype in dtypes:
            if not any(case.dtype == dtype for case in self._wanted):
                raise InputError(f"{dtype} is no type that {' or '.join(functions) or 'a function'} is swept on")
        if exhaustive and dtypes and "float32" not in dtypes:
            raise InputError("--exhaustive sweeps float32, which --dtype leaves out")

    def items(self, engine: Engine) -> Iterator[SweepPart]:
        domain = engine.pool.domain
        self._lines = {case: _Line() for case in self._wanted if not domain.excludes(case)}
        if not self._lines:
            reason = domain.excludes(self._wanted[0])
            raise InputError(f"there is nothing to sweep, since the target does not take {reason}")
        self.total = sum(map(self._parts, self._lines))
        return (SweepPart(case, self._part(case, part)) for case in self._lines for part in range(self._parts(case)))

    def _parts(self, case: Case) -> int:
        is_plain = not (case.features.get("tolerance") or case.features.get("highest_accuracy"))
        return _PARTS if self._exhaustive and case.dtype == "float32" and is_plain else 1

    def _part(self, case: Case, part: int) -> Case:
        if self._parts(case) == 1:
            return case
        return dataclasses.replace(
            case, geometry=dataclasses.replace(_sweep(case), exhaustive=True, part=part, parts=_PARTS)
        )

    def check(self, engine: Engine, item: SweepPart) -> None:
        target = engine.pool.settings.target
        outcome = engine.verdict(Check(item.case, target=target, measure=True))
        engine.count(item.case, outcome)
        with self._lock:
            line = self._lines[item.whole]
            line.outcome = _joined(line.outcome, outcome) if line.outcome else outcome
            new = [x for x in outcome.breaches if (x.region, x.grade, x.look) not in line.met]
            line.met.update((breach.region, breach.grade, breach.look) for breach in new)
        line.tickets.extend(account_for(engine, Failure(item.case, outcome, target), new))

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        lines = []
        for case, line in self._lines.items():
            if not line.outcome:
                continue
            is_new = any(engine.triage.new_in(ticket) or not ticket.findings for ticket in line.tickets)
            lines.append(
                Measured(
                    sweep=dataclasses.replace(_sweep(case), exhaustive=self._parts(case) > 1),
                    dtype=case.dtype,
                    result_dtype=case.result_dtype,
                    verdict=line.outcome.verdict,
                    known=line.outcome.failed and not is_new,
                    measurement=line.outcome.measurement,
                )
            )
        return dataclasses.replace(
            summary,
            accuracy=tuple(lines),
            not_reached=(self.total or 0) - summary.cases,
            missed=(*summary.missed, *self._missed()),
        )

    def _missed(self) -> list[str]:
        """The functions and dtypes that were named, and of which nothing was judged."""
        judged = [case for case, line in self._lines.items() if line.outcome and line.outcome.checked]
        judged = [case for case in judged if not self._lines[case].outcome.weak]  # type: ignore[union-attr]
        names = {name for case in judged for name in (_sweep(case).function, case.dtype)}
        return [name for name in (*self._functions, *self._dtypes) if name not in names]


def _sweep(case: Case) -> Sweep:
    assert isinstance(case.geometry, Sweep)
    return case.geometry


def _joined(first: Outcome, other: Outcome) -> Outcome:
    """The worse of two parts' outcomes, with the measurement of both."""
    worse = max(first, other, key=lambda outcome: (outcome.failed, not outcome.passed))
    measurement = first.measurement or other.measurement
    if first.measurement and other.measurement:
        measurement = first.measurement.joined(other.measurement)
    return dataclasses.replace(worse, measurement=measurement, weak=first.weak and other.weak)
