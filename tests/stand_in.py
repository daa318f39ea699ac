"""A backend whose faults are predicates, so that thousands of cases take seconds."""

import dataclasses

from opsuite.cases.inner import holds_within
from opsuite.database.store import Database
from opsuite.engine.engine import Engine
from opsuite.protocol.requests import Check, Describe, ListPasses, Locate, Pinpoint, RoundTrip
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target, label_of
from opsuite.results.environment import Environment, Info
from opsuite.results.outcome import Outcome
from opsuite.sources.cases import Cases, Given
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import WorkerPool
from opsuite.workers.worker import Cancelled, Worker


class StandIn(Worker):
    """`faults` are the target's if there is one, and `own` those of `jax.lax`."""

    def __init__(self, faults, own=(), target=None, jax="1.0", backend="cpu"):
        super().__init__(Settings(target=target and Target.named(target), backend=backend))
        self.faults = faults
        self.own = own
        self.jax = jax
        self.runs = []

    def ask(self, request):
        if self.cancelled.is_set():
            raise Cancelled
        match request:
            case Describe():
                return Info(self.environment(request.target))
            case RoundTrip():
                return True
            case Check():
                if request.fresh:
                    self.freshen()
                without_target = request.target is None
                return self.run(
                    request.case, without_target=without_target, patience=request.patience, options=request.options
                )
            case Locate():
                return self.pinpoint()
            case ListPasses():
                return self.passes()

    def environment(self, target=None):
        backend = self.settings.backend
        versions = {"jax": self.jax}
        return Environment(backend=backend, platform=backend, devices=8, versions=versions, target=label_of(target))

    def run(self, case, without_target=False, **_):
        self.runs.append(case)
        faults = [*(() if without_target and self.settings.target else self.faults), *self.own]
        shown = [outcome for condition, outcome in faults if holds_within(condition, case)]
        if not shown or not shown[0].mismatch:
            return [*shown, Outcome("pass")][0]
        digest = str([outcome.mismatch and outcome.mismatch.pattern for outcome in shown])
        return dataclasses.replace(shown[0], mismatch=dataclasses.replace(shown[0].mismatch, digest=digest))

    def pinpoint(self):
        return Pinpoint()

    def passes(self):
        return ()

    def freshen(self):
        pass

    def pool(self):
        self.cancelled.clear()
        return WorkerPool(self.settings, [self])

    def ledger(self, folder):
        return Ledger(Database(folder), self.environment(self.settings.target), print)

    def engine(self, folder, shrink_seconds=300, **expectations):
        return Engine(self.pool(), self.ledger(folder), shrink_seconds, **expectations)


def source(cases, is_users=False):
    return Cases(Given(case, is_users) for case in cases)
