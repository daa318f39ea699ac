"""Five mistakes in each JAXBench workload: how many opsuite catches, and how many JAXBench's own check does.

`--checkouts` is a folder with a clone named accelerator-agents. A candidate is the workload itself, run operation by
operation, with one of them changed. Two right candidates would show a false alarm. opsuite runs the scaled cases, and
the larger ones that must bear a failure out. JAXBench's check is `allclose` at 1e-2 on its own inputs. Those are too
large for a CPU, so their first axis is cut to 64 where no other argument has that length. `--baseline-time 0` leaves
that check out.
"""

import argparse
import dataclasses
import functools
import re
import runpy
import types
from pathlib import Path

from benchmarks import table

_ROWS = 64
# Beyond this, JAXBench's own check is not run.
_MOST_ELEMENTS = 1 << 28
_MOST_WORK = 1 << 27
_FUSED = "none, but it rounds only its result, as a fused kernel does"
_PRODUCTS = ("dot_general", "conv_general_dilated")


def _drops_terms(equation, operands):
    """The last terms of each sum are left out, as by a loop that ends early."""
    numbers = equation.params["dimension_numbers"]
    axis = numbers[0][0][-1] if equation.primitive.name == "dot_general" else numbers.lhs_spec[1]
    return [operands[0].at[(slice(None),) * axis + (slice(-2, None),)].set(0), *operands[1:]]


def _changed(workload, mistake):
    """The workload with the mistake, or unchanged for None."""
    import jax
    import jax.numpy as jnp
    from jax.extend import core

    def candidate(*arrays):
        if mistake == _FUSED:
            wide = (x.astype(jnp.float32) if x.dtype == jnp.bfloat16 else x for x in arrays)
            return workload(*wide).astype(jax.eval_shape(workload, *arrays).dtype)
        if mistake == "a small argument is ignored":
            slot = min(range(len(arrays)), key=lambda i: (arrays[i].dtype.kind == "i", arrays[i].size, -i))
            arrays = (*arrays[:slot], jnp.zeros_like(arrays[slot]), *arrays[slot + 1 :])
        closed = jax.make_jaxpr(workload)(*arrays)
        values = dict(zip([*closed.jaxpr.constvars, *closed.jaxpr.invars], [*closed.consts, *arrays]))
        first = next((each for each in closed.jaxpr.eqns if each.primitive.name in _PRODUCTS), None)
        for equation in closed.jaxpr.eqns:
            operands = [x.val if isinstance(x, core.Literal) else values[x] for x in equation.invars]
            if equation is first and mistake == "two terms are dropped":
                operands = _drops_terms(equation, operands)
            if equation is first and mistake == "an operand is rounded to fp8":
                operands[0] = jax.lax.reduce_precision(operands[0], 8, 2)
            results = equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params))
            if equation is first and mistake == "the last column repeats the one before":
                results = results.at[..., -1].set(results[..., -2])
            values.update(zip(equation.outvars, results if equation.primitive.multiple_results else [results]))
        result = values[closed.jaxpr.outvars[0]]
        return jnp.zeros_like(result) if mistake == "it does nothing" else result

    return candidate


MISTAKES = (
    "it does nothing",
    "a small argument is ignored",
    "two terms are dropped",
    "the last column repeats the one before",
    "an operand is rounded to fp8",
)


def _verdicts(baseline: types.SimpleNamespace) -> dict[str | None, str] | None:
    """The sizes are those that suit the unchanged workload. None where it has no product, or stays too large."""
    import jax

    from opsuite.cases.domain import Domain
    from opsuite.cases.limits import restores_a_size
    from opsuite.device.server import Server
    from opsuite.protocol.requests import Check
    from opsuite.protocol.settings import Settings
    from opsuite.protocol.target import Target
    from opsuite.search.openers import openers
    from opsuite.subjects.kernel_examples import declared
    from opsuite.workers.example_sizes import ExampleSizes

    file = declared(baseline, baseline, "baseline.py", None)
    server = Server(Settings())
    target = Target("candidate", "object")
    verdicts = {}
    for mistake in (None, _FUSED, *MISTAKES):
        changed = types.SimpleNamespace(**vars(file) | {"kernel": _changed(file.kernel, mistake)})
        if mistake in MISTAKES and hasattr(file, "_example"):
            # The mistake's own numbers decide what it takes to bear a failure out.
            candidate = types.SimpleNamespace(kernel=_changed(baseline.workload, mistake))
            own = getattr(declared(candidate, baseline, "candidate.py", None), "_example", None)
            changed._example = dataclasses.replace(file._example, may_fix_sizes=not own or own.may_fix_sizes)
        server.hold(target, changed)
        subject = server.subject(target)
        every = openers(subject.domain & Domain(signature=subject.signature), 0)
        cases = [case for case in every if not restores_a_size(case)]
        plan = subject.bound(cases[0]).plan
        shapes = [jax.ShapeDtypeStruct(x.type.shape, x.type.dtype) for x in plan.reference.arguments]
        names = {each.primitive.name for each in jax.make_jaxpr(file.kernel)(*shapes).eqns}
        if plan.work > _MOST_WORK or not names & set(_PRODUCTS):
            return None
        sizes = ExampleSizes()
        outcomes = []
        for request in (Check(case, target=target) for case in cases):
            outcomes.append(sizes.verdict(server.answer, request, server.answer(request)))
            if outcomes[-1].failed:
                break
        worst = min(outcomes, key=lambda outcome: (not outcome.failed, outcome.passed, outcome.weak))
        verdicts[mistake] = "weak" if worst.weak else worst.verdict
    return verdicts


def _own_check(baseline: types.SimpleNamespace) -> dict[str, bool] | None:
    """Whether it catches each mistake."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    def inputs():
        first, *others = baseline.create_inputs(dtype=jnp.bfloat16)
        is_batch = all(len(first) not in x.shape for x in others)
        return first[:_ROWS] if is_batch else first, *others

    shapes = jax.eval_shape(functools.partial(baseline.create_inputs, dtype=jnp.bfloat16))
    sizes = [
        x.aval.size for each in jax.make_jaxpr(baseline.workload)(*jax.eval_shape(inputs)).eqns for x in each.outvars
    ]
    if sum(x.size for x in shapes) > _MOST_ELEMENTS or max(sizes) > _MOST_ELEMENTS // 4:
        return None
    arrays = jax.jit(inputs)()
    want = np.asarray(jax.jit(baseline.workload)(*arrays), np.float32)
    results = {mistake: jax.jit(_changed(baseline.workload, mistake))(*arrays) for mistake in MISTAKES}
    return {mistake: not np.allclose(want, np.asarray(x, np.float32), 1e-2, 1e-2) for mistake, x in results.items()}


def run(args: argparse.Namespace) -> dict:
    if not args.checkouts:
        print("It needs --checkouts.")
        return {}
    results = {}
    for path in sorted(Path(args.checkouts, "accelerator-agents/JAXBench/benchmark").glob("*/baseline.py")):
        if not re.search(args.only, path.parent.name):
            continue
        baseline = types.SimpleNamespace(**runpy.run_path(str(path)))
        if not (verdicts := _verdicts(baseline)):
            print(f"{path.parent.name}: left out", flush=True)
            continue
        own = _own_check(baseline) if args.baseline_time else None
        right = [verdicts.pop(None), verdicts.pop(_FUSED)]
        results[path.parent.name] = {"right": right, "opsuite": verdicts, "own": own}
        missed = [mistake for mistake in MISTAKES if verdicts[mistake] != "wrong"]
        theirs = [mistake for mistake in MISTAKES if not own[mistake]] if own else "not run"
        print(f"{path.parent.name}: {' and '.join(right)}; missed {missed}; by its own {theirs}", flush=True)
    both = [each for each in results.values() if each["own"]]
    rows = [
        [
            mistake,
            sum(each["opsuite"][mistake] == "wrong" for each in results.values()),
            sum(each["opsuite"][mistake] == "wrong" for each in both),
            sum(each["own"][mistake] for each in both),
        ]
        for mistake in MISTAKES
    ]
    table.show(["mistake", f"opsuite, of {len(results)}", f"opsuite, of {len(both)}", f"its own, of {len(both)}"], rows)
    return results
