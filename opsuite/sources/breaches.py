"""Takes a failing sweep apart, since each of its regions may fail for a cause of its own."""

import dataclasses
from collections.abc import Iterable

from opsuite.engine.engine import Engine
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.measurement import Breach
from opsuite.protocol.requests import Check
from opsuite.results.outcome import symptom_of_sweep
from opsuite.triage.failure import Failure
from opsuite.triage.triage import Ticket

# A few arguments, so often, go through a backend's code for whole vectors.
_REPEATS = 16


def account_for(engine: Engine, failure: Failure, breaches: Iterable[Breach]) -> list[Ticket]:
    """Hands triage each of these breaches of a sweep. A failure that has none, such as an error, goes as it is."""
    whole = dataclasses.replace(failure, outcome=dataclasses.replace(failure.outcome, measurement=None))
    failures = (_narrowed(engine, whole, breach) for breach in breaches) if failure.outcome.breaches else [whole]
    return [ticket for ticket in map(engine.account, failures) if ticket]


def _narrowed(engine: Engine, whole: Failure, breach: Breach) -> Failure:
    """On a few arguments. A fault may need an array as long as the sweep's."""
    sweep = whole.case.geometry
    assert isinstance(sweep, Sweep)
    as_long = max(1, whole.case.plan.reference.elements // len(breach.arguments.split()))
    for repeats in (_REPEATS, as_long):
        case = dataclasses.replace(whole.case, geometry=sweep.at(breach.arguments, repeats))
        outcome = engine.verdict(Check(case, target=whole.target))
        if outcome.symptom == symptom_of_sweep(sweep, breach.grade):
            engine.observe(case, outcome)
            return dataclasses.replace(whole, case=case, outcome=outcome)
    return whole
