"""A script that shows one finding with nothing but JAX and NumPy. It exits 0 once the fault is gone."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.compiled import Grid, devices_needed
from opsuite.cases.script import IMPORTS, needs_x64
from opsuite.device.large import fills_for
from opsuite.oracle.evidence import Mismatch
from opsuite.oracle.expression import LITERAL_ELEMENTS, literal
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.pattern import Look, Pattern
from opsuite.oracle.residuals import Residuals
from opsuite.oracle.sampled import SampledFills
from opsuite.program.dtypes import DTYPES
from opsuite.program.places import places_of
from opsuite.program.promises import Device
from opsuite.program.step import dtype_source
from opsuite.protocol.requests import WriteScript
from opsuite.protocol.settings import Settings, export_platform
from opsuite.results.environment import Environment
from opsuite.results.outcome import OUT_OF_MEMORY, WRONG, Outcome
from opsuite.subjects.base import Subject

_MEMORY_GB = 4.0
_WATCH_MEMORY = """\
import os, re, threading, time
def watch_memory():
    while int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 < {limit:g}e9:
        time.sleep(0.02)
    print("It needs more than {limit:g} GB of memory.", flush=True)
    os._exit(1)
threading.Thread(target=watch_memory, daemon=True).start()"""


def script(request: WriteScript, subject: Subject, device: Device, environment: Environment, settings: Settings) -> str:
    """A case that was only lowered is lowered for the backend of the settings."""
    case = request.case
    outcome = request.outcome
    fills = fills_for(case, subject, device, settings)
    fill = fills.restored(outcome.data) if outcome.data else next(iter(fills), None)
    source = subject.script(case, outcome, request.module)
    run = f"run({', '.join(source.arguments)})"
    if environment.lowered_only:
        platform = export_platform(settings.backend)
        run = f"jax.export.export(jax.jit(run), platforms=[{platform!r}])({', '.join(source.arguments)}).out_avals[0]"
    if fill:
        values_matter = outcome.verdict == "wrong" or outcome.stage == "running" or bool(case.plan.baked)
        inputs = fill.source(case.plan.reference, values_matter)
        check = _check(case, outcome, fills, fill, run)
    else:  # It is a module that fails in the compiler, and has no data on which its loops surely end.
        inputs = []
        check = "compiled(MODULE, {}, {})".format(*Grid.declared_in(case.geometry.module))
    lines = [
        *(f"# {_printable(line)}" for line in (case.name, f"{outcome.verdict}: {outcome.summary}")),
        *_preamble(case, outcome, environment, request.imports),
        "",
        *inputs,
        "",
        source.definitions,
        "",
        f"with {source.scope}:\n{textwrap.indent(check, '    ')}" if source.scope else check,
    ]
    return "\n".join(lines) + "\n"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).replace("coding", "coding ")[:200]


def _preamble(case: Case, outcome: Outcome, environment: Environment, imports: Sequence[str]) -> list[str]:
    variables = {**environment.jax_config, **environment.variables}
    platform = environment.platform
    flags = f"{environment.xla_flags} {case.context.compiler.flags}".strip()
    if platform == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
        count = environment.devices if case.context.every_device else devices_needed(case.plan)
        if count > 1:
            flags = f"{flags} --xla_force_host_platform_device_count={count}".strip()
    if flags:
        variables["XLA_FLAGS"] = flags
    if needs_x64(case.plan):
        variables["JAX_ENABLE_X64"] = "1"
    lines = ["import os", f"os.environ.update({variables!r})"] if variables else []
    lines.append(IMPORTS)
    if platform != "cpu":
        lines.append("assert jax.default_backend() != 'cpu'")
    lines += imports
    if outcome.verdict == "hang":
        lines.append(f"import faulthandler; faulthandler.dump_traceback_later({outcome.trace.timeout:.3g}, exit=True)")
    if outcome.symptom == OUT_OF_MEMORY:
        lines.append(_WATCH_MEMORY.format(limit=outcome.trace.max_memory or _MEMORY_GB))
    return lines


def _check(case: Case, outcome: Outcome, fills: Fills, fill: Fill, run: str) -> str:
    if case.context.mistake:
        accepted = f"invalid input accepted: {case.context.mistake}"
        attempt = f"try:\n    jax.block_until_ready({run})\nexcept Exception as error:\n    print(error)"
        return f"{attempt}\nelse:\n    raise SystemExit({accepted!r})"
    body = "jax.block_until_ready(result)"
    if outcome.mismatch and outcome.mismatch.equation:
        body = "\n".join(_residual(fills, fill, outcome.mismatch))
    elif outcome.verdict == "wrong":
        body = "\n".join(_comparison(case, outcome, fills, fill))
    if case.context.threads > 1:
        pool = f"__import__('concurrent.futures').futures.ThreadPoolExecutor({case.context.threads})"
        results = f"{pool}.map(lambda _: {run}, range({8 * case.context.threads}))"
    elif case.context.every_device:
        results = f"(jax.default_device(device)(lambda: {run})() for device in jax.local_devices())"
    elif _may_vary(outcome):
        results = f"({run} for _ in range(20))"
    else:
        return f"result = {run}\n{body}"
    return f"for result in {results}:\n{textwrap.indent(body, '    ')}"


def _may_vary(outcome: Outcome) -> bool:
    if outcome.mismatch:
        return outcome.mismatch.varies
    return outcome.stage == "running" and outcome.verdict != "wrong"


def _residual(fills: Fills, fill: Fill, wrong: Mismatch) -> Iterable[str]:
    matrix, _, column = wrong.elements[0].index
    limit = wrong.elements[0].bound * wrong.shape[1]
    yield from Residuals(fills).source(fill, wrong)
    yield f"residual = abs(got - want)[{matrix}, :, {column}].sum()  # Of one column of one matrix."
    yield f"assert residual <= {limit!r}, ({WRONG!r}, {wrong.equation!r}, residual)"


def _comparison(case: Case, outcome: Outcome, fills: Fills, fill: Fill) -> Iterable[str]:
    wrong = outcome.mismatch
    position = wrong.result if wrong else 0
    type = case.plan.reference.outputs[position].type
    enclosure = fill.evaluation.results[position]
    expected = enclosure.value
    if len(case.plan.reference.outputs) > 1:
        yield f"result = result[{position}]"
    if not wrong:
        yield f"assert (result.shape, result.dtype) == ({type.shape}, {dtype_source(type.dtype)}), ({WRONG!r}, result)"
        return
    wide = (
        "np.uint64"
        if type.dtype == "uint64"
        else {"float": "float", "complex": "complex"}.get(DTYPES[type.dtype].kind, "int")
    )
    got = "np.asarray(result)"
    if wrong.varies and case.plan.mesh:
        yield "got = np.array(result)"
        yield "for shard in result.addressable_shards:  # Replicas of one element disagree."
        yield "    differs = np.asarray(result)[shard.index] != np.asarray(shard.data)"
        yield "    got[shard.index] = np.where(differs, shard.data, got[shard.index])"
        got = "got"
    is_whole = type.size <= LITERAL_ELEMENTS and not isinstance(fills, SampledFills)
    if isinstance(fills, SampledFills):
        places = [int(places_of(element.index, type.shape)) for element in wrong.elements]
        yield f"got = {got}.flat[{places}].astype({wide})  # Some of the wrong elements."
        enclosure = fills.at(fill, position, np.array(places))[1].evaluation.results[position]
        expected = enclosure.value
    elif not is_whole:
        index = tuple(map(list, zip(*(element.index for element in wrong.elements))))
        yield f"got = {got}[{', '.join(map(str, index))}].astype({wide})  # Some of the wrong elements."
        expected = expected[index]
    else:
        yield f"got = {got}.astype({wide})"
    yield f"want = {literal(expected, type.dtype, wide)}"
    bound = wrong.elements[0].bound
    if wrong.pattern == Pattern(Look.SIGN_OF_ZERO):
        yield f"np.testing.assert_array_equal(np.signbit(got), np.signbit(want), {WRONG!r})"
    elif bound or enclosure.doubtful:
        # Bounds differ by element, so only one that broke its own is compared.
        first = wrong.elements[0].index if is_whole else 0
        yield f"np.testing.assert_allclose(got[{first}], want[{first}], rtol=0, atol={bound!r}, err_msg={WRONG!r})"
    else:
        yield f"np.testing.assert_array_equal(got, want, {WRONG!r})"
