"""Finds the stage at fault, and names a pass only where an experiment shows it."""

import dataclasses
from typing import Any

from opsuite.cases.case import Case
from opsuite.program.records import changed
from opsuite.runner.outcome import Outcome
from opsuite.triage.trials import Trials

_INTERPRETABLE_WORK = 20_000
# Each turns off one way of generating or running code. A release that lacks the option raises, which shows nothing.
_CODE_GENERATION: dict[str, list[dict[str, Any]]] = {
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


def blame(case: Case, outcome: Outcome, trials: Trials, has_target: bool) -> dict[str, Any]:
    """`stage` is `tracing`, `pass`, `code generation`, `partitioning` or `unknown`.

    `workaround` holds compiler options. Empty where time ran out before anything was shown.
    """
    front = "the target, or JAX's tracing of it" if has_target else "JAX's tracing or lowering"
    if outcome.stage == "tracing" or outcome.symptom in ("wrong shape", "wrong dtype") or case.context.mistake:
        return {"stage": "tracing", "summary": f"{front}: it goes wrong before XLA compiles anything"}
    cleared = ""
    if outcome.verdict == "wrong" and not case.context.sharding and case.plan.reference.work <= _INTERPRETABLE_WORK:
        (interpreted,) = trials.run_all([(case, {"interpret": True})])
        if interpreted.verdict == "wrong":
            return {"stage": "tracing", "summary": f"{front}: StableHLO's reference interpreter is wrong too"}
        cleared = "the StableHLO is right by its reference interpreter; " if interpreted.passed else ""
    if outcome.verdict == "hang":
        return {"stage": "unknown", "summary": f"unknown: it hangs while {outcome.stage}"}
    names, died_in = _passes(case, outcome, trials)
    generation = _CODE_GENERATION.get(trials.pool.info["environment"]["platform"], [])
    experiments = [*({"xla_disable_hlo_passes": name} for name in names), *generation]
    # Options compile the case as a whole, so an eager fault may be gone without any of them.
    control, *results = trials.run_all(
        [(case, {"options": options}) for options in [{"xla_disable_hlo_passes": ""}, *experiments]]
    )
    cures = [
        options for options, result in zip(experiments, results) if result.passed and control.same_symptom(outcome)
    ]
    passes = [options["xla_disable_hlo_passes"] for options in cures if "xla_disable_hlo_passes" in options]
    if other := next((options for options in cures if options in generation), None):
        summary = f"code generation or the runtime: {cleared}the case passes with {_spelt(other)}"
        return {"stage": "code generation", "summary": summary, "workaround": other}
    if passes:
        name = died_in if died_in in passes else passes[0]
        workaround = {"xla_disable_hlo_passes": name}
        also = f" (also without {', '.join(p for p in passes if p != name)})" if passes[1:] else ""
        summary = f"the XLA pass {name}: {cleared}the case passes with {_spelt(workaround)}{also}"
        return {"stage": "pass", "pass": name, "summary": summary, "workaround": workaround}
    if any(result.out_of_time for result in (control, *results)):
        return {}
    if "hlo verifier" in outcome.summary and names:
        summary = f"XLA's compiler, whose verifier rejects the module; the last pass to change it was {names[0]}"
        return {"stage": "unknown", "summary": summary}
    if died_in:
        return {
            "stage": "unknown",
            "summary": f"XLA's compiler, which stops at the pass {died_in}; no option avoids it",
        }
    if case.context.sharding and _passes_unsharded(case, trials):
        summary = "XLA's partitioning over devices: the case passes unsharded, and no single pass or option cures it"
        return {"stage": "partitioning", "summary": summary}
    where = "XLA, at an unknown stage" if cleared or outcome.stage == "compiling" else "unknown"
    return {"stage": "unknown", "summary": f"{where}: {cleared}no single pass or option makes it go away"}


def _passes(case: Case, outcome: Outcome, trials: Trials) -> tuple[list[str], str | None]:
    """The passes that changed the module, latest first, and the one at which a failed compile stopped."""
    if not trials.seconds_left:
        return [], None
    # The verifier runs between passes, so that the one which was next is not to blame.
    compiled = outcome.stage != "compiling" or "hlo verifier" in outcome.summary
    altered, *every = trials.pool.map(
        lambda worker, every: worker.passes(case, every, trials.seconds_left + 5, trials.plain),
        [False] if compiled else [False, True],
    )
    names = [name for name, _ in reversed(altered) if name != "pipeline-start"]
    died_in = every[0][-1][1] if every and every[0] and every[0][-1][1] != "pipeline-end" else None
    return list(dict.fromkeys([*filter(None, [died_in]), *names])), died_in


def _passes_unsharded(case: Case, trials: Trials) -> bool:
    unsharded = changed(case, context=dataclasses.replace(case.context, sharding=None))
    return any(outcome.passed for _, outcome in trials.each(unsharded))


def _spelt(options: dict[str, Any]) -> str:
    return f"compiler_options={options}"
