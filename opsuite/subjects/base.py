"""What every kind of subject supplies. The defaults are what JAX itself needs."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.script import Script, render
from opsuite.errors import InputError
from opsuite.ops import BUILT_IN
from opsuite.ops.kernel.declarations import refuse_misspelt
from opsuite.ops.kernel.signature import Signature
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device
from opsuite.protocol.requests import CompilerOptions, Outline
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.steps.opaque import Opaque
from opsuite.subjects.executable import CaseExecutable, Executable, ModuleExecutable


class Subject:
    """What is under test. A subclass in a file of this folder is a new kind, and needs no other change."""

    caveats: tuple[str, ...] = ()
    """What the summary of any run must say."""
    precedence: ClassVar[int] = 0
    """Where a target could be of several kinds, the lowest is asked first."""
    defines: ClassVar[str] = ""
    """What a user's file needs in order to be of this kind, for the message about a file that is of none."""
    traits: ClassVar[Traits] = Traits()
    measures: ClassVar[bool] = False
    """Whether each pass says how much of its bound it used."""
    may_be_sampled: bool = True
    """Whether samples and checksums may stand in for the reference of a large case."""
    without_data: ClassVar[str] = "on every fill it overflows, has no derivative or does not end"
    """Why a case that has no fill is skipped."""

    domain: Domain = Domain(ops=BUILT_IN)
    signature: Signature | None = None
    version: str = ""
    is_only_lowered: bool = False
    """Whether its cases are lowered for another platform than this process has, and never run."""
    members: Mapping[str, Any] = {}
    """What a case's script may use of the target, by name."""

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        """The subject, if what was loaded is of this kind. Raises `InputError` where it is, but is malformed."""
        return None

    def oracle_device(self, device: Device) -> Device:
        """What the oracle allows it, given what the oracle allows XLA here."""
        return dataclasses.replace(device, has_target=bool(self.members))

    def bound(self, case: Case) -> Case | Outcome:
        """The case with its reference, or why it is not run."""
        if case.op not in BUILT_IN:
            return Outcome("skipped", "a kernel's case needs that kernel's file as the target")
        if not case.geometry.module and any(isinstance(x.step, Opaque) for x in case.plan.forward.everywhere()):
            return Outcome("skipped", "it has a step that only its own module can run")
        if self.members and (reason := self.domain.excludes(case)):
            return Outcome("unsupported", f"the target does not take {reason}")
        return case

    def fills(self, case: Case, device: Device) -> Fills:
        return Fills.of(case, device)

    def example(self, case: Case) -> Sequence[np.ndarray]:
        """The values of a kernel's example arguments."""
        return ()

    def estimates(self, case: Case) -> bool:
        """Whether the bound of a bound case is only an estimate."""
        return False

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        if case.geometry.module:
            return ModuleExecutable(case, case.geometry.module, options)
        return CaseExecutable(case, self.members, options)

    def refuses(self, error: BaseException, stage: str) -> bool:
        """Whether this is its own way of saying that it does not take a case. The table of refusals holds for all."""
        return False

    def explained(self, error: BaseException, stage: str) -> Outcome | None:
        """The outcome, where it knows more of the exception than its text says."""
        return None

    def may_cause(self, error: BaseException, stage: str) -> bool:
        """Whether its own code may lie behind the exception, so that one message may have many causes."""
        return bool(self.members)

    def script(self, case: Case, outcome: Outcome, module: str) -> Script:
        """How a reproducer runs the case, whose StableHLO is `module`."""
        return render(case.plan, self.members, outcome.options)

    def commands(self, inputs: list[np.ndarray] | None) -> str:
        """A shell script that compiles `module.mlir`, and runs it on any `inputs`."""
        return ""

    def outline(self) -> Outline:
        """Of a whole program."""
        raise NotImplementedError

    def as_module(self) -> Case | None:
        """Of a whole program: without its values, if a case can hold it."""
        raise NotImplementedError


def declared_domain(target: Target, namespace: Any) -> Domain:
    refuse_misspelt(namespace, ["DOMAIN"], lambda _: target.shown)
    declared = getattr(namespace, "DOMAIN", {})
    if isinstance(declared, Domain):
        return declared
    try:
        domain = Domain.from_json(declared)
        return domain if "devices" in declared else dataclasses.replace(domain, devices=sys.maxsize)
    except InputError as error:
        raise InputError(f"the target {target.shown} has a bad DOMAIN: {error}") from None
