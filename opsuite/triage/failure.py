"""A case that failed, on its way to a finding."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.compiled import devices_needed
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.ops.kernel.geometry import Kernel
from opsuite.protocol.target import Target, label_of
from opsuite.results.outcome import Outcome
from opsuite.workers.pool import WorkerPool

Kind = tuple[str | None, ...]
"""All that tells two failures apart before they are examined."""


@dataclasses.dataclass(frozen=True)
class Failure:
    case: Case
    outcome: Outcome
    target: Target | None = None
    """None where JAX itself fails alike."""
    is_users: bool = False
    """Whether it is in the user's own program, kernel or shapes, where the catalogue excuses nothing."""
    within: Domain = Domain()
    """What its variants must keep to, besides the target's own domain."""
    place: str = ""
    """In the user's program."""

    @property
    def kind(self) -> Kind:
        return _kind(self.case, self.outcome, label_of(self.target))

    def target_of(self, finding: Finding) -> Target | None:
        """Of a finding that it may be, which is either its target's or JAX's own."""
        return self.target if finding.target else None

    def blamed_on_jax(self) -> "Failure":
        return dataclasses.replace(self, target=None, within=Domain())

    def domain(self, pool: WorkerPool) -> Domain:
        """The cases that may be tried in its place."""
        domain = pool.domain_of(self.target) & self.within
        return dataclasses.replace(domain, devices=max(domain.devices, devices_needed(self.case.plan)))


def kind_of(finding: Finding) -> Kind:
    return _kind(finding.case, finding.outcome, finding.target)


def _kind(case: Case, outcome: Outcome, target: str | None) -> Kind:
    """Two kernels may have one name, as lambdas do."""
    sizes = " ".join(sorted(case.geometry.sizes_)) if isinstance(case.geometry, Kernel) else None
    return outcome.verdict, outcome.symptom, outcome.trace.origin, None if outcome.specific else case.op, target, sizes
