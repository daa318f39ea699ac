"""Whether a catalogued wrong result hides a second fault, planted in JAX's place under the same rule.

The second fault has another symptom. It strikes either wherever the rule holds, or only in cases larger than the
catalogue's own, which then still fails as it was recorded. It runs one such case, and then several.
"""

import argparse
import dataclasses
import itertools
import os
import re
import sys
from pathlib import Path
from typing import Any

from benchmarks import sessions, table
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.catalogue import catalogue
from opsuite.database.finding import Finding
from opsuite.program.choices import Choices
from opsuite.protocol.requests import OfCase, Request
from opsuite.protocol.target import Target
from opsuite.search.mutation import Mutator
from opsuite.sources.cases import Cases, Given
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.sketch import Sketch
from opsuite.triage.identity import meets_a_rule, reproduces
from opsuite.triage.ledger import applies_to
from opsuite.workers.local import LocalWorker
from opsuite.workers.pool import WorkerPool

_VARIANTS = 1000
_SESSION = 8
_SECOND_FAULT = Target.named(str(Path(__file__).with_name("second_fault.py")))


class _Spoilt(LocalWorker):
    """It has the second fault, and the engine knows of no target. So what fails is taken for a fault of JAX."""

    def ask(self, request: Request[Any]) -> Any:
        if isinstance(request, OfCase):
            request = dataclasses.replace(request, target=_SECOND_FAULT)
        return super().ask(request)


def _larger(entry: Finding) -> list[Case]:
    """Variants of its case that meet its rule, and have more elements."""
    choices = Choices.seeded(entry.id)
    own = entry.case
    mutator = Mutator(Sketch(choices, Domain(), Bounds()), [own])
    variants = filter(None, (mutator.mutated(own, Mutator.WITHIN) for _ in range(_VARIANTS)))
    meeting = (case for case in variants if meets_a_rule(entry, case) and not case.plan.reference.is_trivially_zero)
    larger = (case for case in meeting if case.plan.forward.elements >= 2 * own.plan.forward.elements)
    return list(itertools.islice(larger, _SESSION))


def _verdict(entry: Finding, symptom: str, cases: list[Case], args: argparse.Namespace) -> str:
    if not cases:
        return "no such case"
    elements = 0 if entry.case in cases else min(case.plan.forward.elements for case in cases)
    os.environ["SECOND_FAULT"] = f"{entry.id} {symptom} {elements}"
    workers = [_Spoilt(args.settings, lane) for lane in range(args.settings.lanes)]
    with sessions.engine_on(args.settings, args.shrink_time, workers=workers) as engine:
        summary = sessions.completed(engine, Cases(map(Given, cases)))
    known = [seen.excused for seen in summary.findings]
    return "passes" if not known else "HIDDEN" if all(known) else "new"


def run(args: argparse.Namespace) -> dict:
    with WorkerPool(args.settings) as pool:
        environment = pool.info.environment
        entries = [e for e in catalogue() if e.outcome.verdict == "wrong" and re.search(args.only, e.id)]
        entries = [e.on(environment.backend) for e in entries]
        entries = [e for e in entries if applies_to(e, environment.backend) and e.is_known(environment.jax)]
        outcomes = pool.map(pool.run, [entry.case for entry in entries])
    rows = []
    for entry in (entry for entry, outcome in zip(entries, outcomes) if reproduces(entry, outcome)):
        symptom = "tripled" if "zero" in (*entry.signatures, str(entry.outcome.mismatch.pattern)) else "zero"
        larger = _larger(entry)
        trials = ("plus_one", [entry.case]), (symptom, larger[:1]), (symptom, larger)
        rows.append([entry.id, *(_verdict(entry, *trial, args) for trial in trials)])
        print(*rows[-1], file=sys.stderr)
    table.show(["catalogued fault", "plus one, everywhere", "zero or tripled, in a larger case", "in several"], rows)
    return {"faults": rows}
