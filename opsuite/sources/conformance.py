"""The cases of a conformance profile, and their score."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from opsuite.cases.case import Case
from opsuite.datasets.conformance import profile
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.errors import InputError
from opsuite.expected.scoring import scorecard
from opsuite.protocol.requests import Check
from opsuite.results.environment import LOWERED
from opsuite.results.outcome import Outcome
from opsuite.triage.triage import Ticket

# These test JAX, and not what a target stands in for.
_OF_JAX = ("doors", "invalid")


class Conformance(Source[Case]):
    def __init__(self, name: str, wanted: Callable[[Iterable[Case]], Iterable[Case]], lower_only: bool):
        self.name, self._dataset = profile(name)
        if lower_only:
            self.name += LOWERED
        self.verdicts: dict[Case, Outcome] = {}
        self.excuses: dict[Case, str] = {}
        """For each failure that is expected or known, why."""
        self.is_complete = False
        """Whether every case ran that uses the target."""
        self._wanted = wanted
        self._tickets: dict[Case, Ticket] = {}

    @property
    def unexplained(self) -> set[Case]:
        return {case for case, outcome in self.verdicts.items() if outcome.failed and case not in self.excuses}

    def items(self, engine: Engine) -> Iterator[Case]:
        domain = engine.pool.domain
        left_out = set(_OF_JAX) - set(domain.contexts)
        self._full = [case for case in self._dataset if left_out.isdisjoint(case.kinds)]
        self._own = [case for case in self._full if case.op in domain.ops]
        self._cases = list(self._wanted(self._own))
        if not self._cases:
            raise InputError(
                f"no case of {self.name} is left that the filters take and that uses a function of the target"
            )
        self.total = len(self._cases)
        return iter(self._cases)

    def check(self, engine: Engine, item: Case) -> None:
        self.verdicts[item], ticket = engine.check(Check(item, target=engine.pool.settings.target))
        if ticket:
            self._tickets[item] = ticket

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        self.verdicts = {case: self.verdicts[case] for case in self._cases if case in self.verdicts}
        self.is_complete = len(self.verdicts) == len(self._own)
        for case, outcome in self.verdicts.items():
            if engine.xfail and (rule := engine.xfail.rule_for(case, outcome)):
                self.excuses[case] = rule.reason
            elif (ticket := self._tickets.get(case)) and ticket.findings and not engine.triage.new_in(ticket):
                self.excuses[case] = "a known fault"
        floors = engine.xfail.preamble.min_passes if engine.xfail else {}
        return dataclasses.replace(
            summary,
            not_reached=len(self._cases) - len(self.verdicts),
            scorecard=scorecard(self.name, len(self._full), self.verdicts),
            min_passes=floors.get(self.name) if self.is_complete else None,
            ran_all_expected=self.is_complete and (self.name in floors or not floors),
        )
