"""What the case of an examined fault says of its cause, in terms that hold under any operator."""

import collections
import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.database.finding import Blame, Finding
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.program.dtypes import family
from opsuite.program.step import Step
from opsuite.protocol.requests import CompilerOptions, Pinpoint
from opsuite.steps.scaled import ScaledDotGeneral

# Each of these changes how nearly every program is compiled, so that a case which passes with it says nothing.
_CURE_ALLS: tuple[CompilerOptions, ...] = (
    {"xla_backend_optimization_level": 0},
    {"xla_gpu_autotune_level": 0},
    {"xla_cpu_use_fusion_emitters": False},
    *(
        {"xla_disable_hlo_passes": name}
        for name in ("fusion", "fusion-wrapper", "priority-fusion", "layout-assignment", "conv-rewriter")
    ),
)
# Steps that join others up, or that shrinking puts in the place of one that does not matter.
_IDLE = ("", "constant", "identity", "negate", "convert", "reshape", "broadcast_in_dim")
_USUAL_DTYPES = {"float32", "int32"}
_CONTEXTS = ("sharding", "derivative", "constant", "donated")
# What XLA may rewrite a step to.
_REWRITTEN_TO = {
    "dot_general": ("multiply",),
    "ragged_dot": ("dot_general", "multiply"),
    "scaled_dot": ("dot_general", "multiply"),
    "reduce_window": ("reduce",),
}


@dataclasses.dataclass(frozen=True)
class Cause:
    blame: Blame
    workaround: CompilerOptions
    steps: collections.Counter[str]
    dtypes: frozenset[str]
    """The unusual ones."""
    contexts: tuple[str, ...]
    """Features."""

    def may_strike(self, case: Case) -> bool:
        """Whether the case has all that sets it off."""
        steps = _steps(case)
        for kind, count in _steps(case).items():
            steps.update(dict.fromkeys(_REWRITTEN_TO.get(kind, ()), count))
        has_contexts = all(case.features.get(name) for name in self.contexts)
        return has_contexts and self.steps <= steps and self.dtypes <= set(case.plan.dtypes)

    @property
    def trigger(self) -> Condition:
        """A case of which this does not hold cannot have the fault."""
        return Condition(dict.fromkeys([*(f"uses_{family(dtype)}" for dtype in self.dtypes), *self.contexts], True))

    def agrees_with(self, found: Pinpoint) -> bool:
        """Where a module cannot be evaluated, the workaround alone speaks for the stage."""
        if found.stage == "unknown":
            return True
        return found.stage == self.blame.stage and (found.stage != "pass" or found.name == self.blame.pass_)


def cause_of(finding: Finding) -> Cause | None:
    """None where too little sets it apart from other faults of the same part of the compiler."""
    case = finding.case
    blame = finding.blame
    if not (blame and blame.workaround) or blame.workaround in _CURE_ALLS:
        return None
    if case.geometry.module or isinstance(case.geometry, Sweep) or finding.withheld:
        return None
    steps = _steps(case)
    # Where its rules name steps, the others only happen to be in its case.
    named = {kind: count for kind, count in steps.items() if any(f"has_{kind}" in rule.needs for rule in finding.rules)}
    steps = collections.Counter(named) or steps
    dtypes = frozenset(case.plan.dtypes) - _USUAL_DTYPES
    mismatch = finding.outcome.mismatch
    marks = steps.total() + len(dtypes) + len(mismatch.unusual if mismatch else ())
    if not steps or marks < 2:
        return None
    return Cause(blame, blame.workaround, steps, dtypes, tuple(name for name in _CONTEXTS if case.features.get(name)))


def _steps(case: Case) -> collections.Counter[str]:
    nodes = (node for node in case.plan.forward.everywhere() if node is node.results[0])
    kinds = (_kind(node.step) for node in nodes if node.step)
    return collections.Counter(kind for kind in kinds if kind not in _IDLE)


def _kind(step: Step) -> str:
    return "scaled_dot" if isinstance(step, ScaledDotGeneral) else step.kind
