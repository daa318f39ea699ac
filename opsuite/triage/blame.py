"""Finds the stage at fault, by evaluating the module after each pass; and a workaround, by turning passes off."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Literal

from opsuite.cases.case import Case
from opsuite.database.finding import Blame, Finding
from opsuite.protocol.requests import CompilerOptions, ListPasses, Locate, Pinpoint
from opsuite.results.outcome import LOST_DIGITS, WRONG_DTYPE, WRONG_SHAPE, Outcome
from opsuite.search.shrinking import unsharded
from opsuite.triage.trials import Trials

_DISABLE = "xla_disable_hlo_passes"
# Without this pass a library reads its operands transposed, which cures a fault only by chance.
_LAYOUTS = "layout-assignment"
# Each turns off one way of generating or running code. A release that lacks the option raises, which shows nothing.
_CODE_GENERATION: dict[str, list[CompilerOptions]] = {
    "cpu": [
        {"xla_backend_optimization_level": 0},
        {"xla_cpu_experimental_ynn_fusion_type": ""},
        {"xla_cpu_use_xnnpack": False},
        {"xla_cpu_use_fusion_emitters": False},
        {"xla_cpu_multi_thread_eigen": False},
    ],
    "gpu": [
        {"xla_gpu_autotune_level": 0},
        {"xla_gpu_enable_triton_gemm": False},
        {"xla_gpu_enable_cublaslt": False},
        {"xla_backend_optimization_level": 0},
    ],
}


def blame(finding: Finding, trials: Trials) -> Blame | None:
    """None where time ran out before anything was shown."""
    case = finding.case
    outcome = finding.outcome
    compiler = not trials.pool.info_of(trials.target).traits.uses_xla
    front = "the target, or JAX's tracing of it" if finding.target and not compiler else "JAX's tracing or lowering"
    misshapen = outcome.symptom in (WRONG_SHAPE, WRONG_DTYPE) and not compiler
    if outcome.stage == "tracing" or misshapen or case.context.mistake:
        return Blame("tracing", f"{front}: it goes wrong before XLA compiles anything")
    if outcome.symptom == LOST_DIGITS and not finding.target:
        return Blame("tracing", "JAX's rule for the derivative: its formula cancels or overflows")
    if outcome.candidate:
        return Blame(
            "code generation", f"the autotuner's candidate {outcome.candidate}: the kernel that it chose passes"
        )
    if not trials.seconds_left:
        return None
    seconds = trials.seconds_left
    found = Pinpoint()
    if outcome.verdict == "wrong":
        found = trials.pool.ask(Locate(case, target=trials.target, limit=2 * seconds + 10))
        trials.limit(seconds)
    if found.stage == "tracing":
        return Blame("tracing", f"{front}: the StableHLO is wrong already", evaluated=True)
    if compiler:
        if found.stage == "code generation":
            return Blame("compiler", f"{finding.target}: the StableHLO is right", evaluated=True)
        return Blame("compiler", f"{finding.target}")
    needs_sharding = any(result.passed for _, result in trials.each(unsharded(case)))
    if outcome.verdict == "hang":
        when = ", only when sharded" if needs_sharding else ""
        return Blame("unknown", f"unknown: it hangs while {outcome.stage}{when}")
    names, died_in = _passes(case, outcome, trials)
    failed_after = re.search(r"Failed after ([\w-]+)", outcome.trace.log)
    # A pipeline verifies what it is given, which is the work of the last pass that changed the module.
    rejected = failed_after and (failed_after[1] if failed_after[1] != "pipeline-start" else next(iter(names), None))
    suspect = found.name if found.stage == "pass" else rejected or died_in
    generation = _CODE_GENERATION.get(trials.pool.info.environment.platform, [])
    tried = dict.fromkeys([*filter(None, [suspect]), *names])
    disabled = [{_DISABLE: name} for name in tried if name != _LAYOUTS]
    experiments = [*disabled, *generation] if suspect else [*generation, *disabled]
    workaround, tried_all = _workaround(case, outcome, experiments, trials)
    avoided = f"; the case passes with compiler_options={workaround}" if workaround else ""
    if found.stage != "unknown":
        return _by_evaluation(found, needs_sharding, avoided, workaround)
    last_right = ""
    if found.name:
        last_right = f"; the module is still right after {found.name}, and cannot be evaluated later"
    if workaround in generation:
        return Blame("code generation", f"code generation or the runtime{last_right}{avoided}", None, workaround)
    where = f", which stops at the pass {suspect}" if suspect else ""
    where = f", whose verifier rejects the module after the pass {suspect}" if rejected else where
    if needs_sharding:
        return Blame(
            "partitioning",
            f"XLA's partitioning over devices{where}: the case passes unsharded{avoided}",
            suspect,
            workaround,
        )
    if suspect:
        return Blame("pass", f"XLA's compiler{where}{avoided or '; no option avoids it'}", suspect, workaround)
    if finding.target and outcome.verdict == "wrong":
        return Blame(
            "unknown", f"the target, or XLA on its program: `jax.lax` passes{last_right}{avoided}", None, workaround
        )
    if workaround:
        name = str(workaround[_DISABLE])
        return Blame("pass", f"the XLA pass {name}, or what it leads to{last_right}{avoided}", name, workaround)
    return Blame("unknown", f"unknown: no single pass or option makes it go away{last_right}") if tried_all else None


def _by_evaluation(found: Pinpoint, needs_sharding: bool, avoided: str, workaround: CompilerOptions | None) -> Blame:
    if found.stage == "code generation":
        kernels = " or ".join(found.kernels) if len(found.kernels) <= 3 else ""
        where = f", in {kernels}" if kernels else ""
        summary = f"code generation or the runtime{where}: the module is right after the last pass"
        return Blame("code generation", summary + avoided, None, workaround, True, after=found.after)
    earlier = f" (or {', '.join(found.unread[-3:])}, whose output cannot be evaluated)" if found.unread else ""
    culprit = f"the XLA pass {found.name}" if found.names_a_pass else found.name
    summary = f"{culprit}{earlier}: the module is right before it, and wrong after it"
    if not found.certain:
        summary = f"{culprit}{earlier}, or what it leads to: only after it does the module allow the wrong result"
    partitions = bool(re.search("spmd|shardy", found.name))
    if needs_sharding and not partitions:
        summary += "; the case passes unsharded"
    stage: Literal["partitioning", "pass"] = "partitioning" if partitions else "pass"
    return Blame(stage, summary + avoided, found.name, workaround, True, found.before, found.after)


def _workaround(
    case: Case, outcome: Outcome, experiments: Sequence[CompilerOptions], trials: Trials
) -> tuple[CompilerOptions | None, bool]:
    """The first options with which the case passes, and whether time was left to try them all."""
    # Options compile the case as a whole, so an eager fault may be gone without any of them.
    (control,) = trials.run_all([(case, {_DISABLE: ""})])
    for start in range(0, len(experiments) if control.same_symptom(outcome) else 0, width := len(trials.pool)):
        batch = experiments[start : start + width]
        for options, result in zip(batch, trials.run_all([(case, options) for options in batch])):
            if result.passed or result.out_of_time:
                return (options, True) if result.passed else (None, False)
    return None, not control.out_of_time


def _passes(case: Case, outcome: Outcome, trials: Trials) -> tuple[list[str], str | None]:
    """The passes that changed the module, latest first, and the one at which a failed compile stopped."""
    if not trials.seconds_left:
        return [], None
    # The verifier runs between passes, so that the one which was next is not to blame.
    compiled = outcome.stage != "compiling" or "hlo verifier" in outcome.summary
    request = ListPasses(case, target=trials.target, limit=trials.seconds_left + 5)
    names = [each.name for each in reversed(trials.pool.ask(request)) if each.name != "pipeline-start"]
    died_in = None
    if not compiled:
        every = trials.pool.ask(dataclasses.replace(request, every=True))
        if every and every[-1].following != "pipeline-end":
            died_in = every[-1].following
            names.insert(0, died_in)
    return list(dict.fromkeys(names)), died_in
