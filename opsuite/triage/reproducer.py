"""A script that shows one finding with nothing but JAX and NumPy. It exits 0 once the fault is gone."""

import dataclasses
import itertools
import math
import os
import textwrap
from collections.abc import Collection, Iterable
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.script import IMPORTS, for_compiler, needs_x64, render
from opsuite.compilers import SHIPPED
from opsuite.oracle.expression import LITERAL_ELEMENTS, literal
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.pattern import Look, Pattern
from opsuite.program.dtypes import DTYPES
from opsuite.program.step import dtype_source
from opsuite.protocol.settings import Settings, export_platform
from opsuite.results import symptoms
from opsuite.results.environment import Environment, is_compiler
from opsuite.results.outcome import OUT_OF_MEMORY, Outcome
from opsuite.workers import erratic
from opsuite.workers.target_files import target_files

_MEMORY_GB = 4.0
_WATCH_MEMORY = """\
import os, re, threading, time
def watch_memory():
    while int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 < {limit:g}e9:
        time.sleep(0.02)
    print("It needs more than {limit:g} GB of memory.", flush=True)
    os._exit(1)
threading.Thread(target=watch_memory, daemon=True).start()"""
WRONG = "WRONG RESULT"


@dataclasses.dataclass(frozen=True)
class Imported:
    """How a script gets at the target."""

    lines: list[str]
    """They define `target`."""
    provided: Collection[str]
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    """What must lie beside the script."""
    private: bool = False
    """Whether those files or the lines are the user's source."""

    @classmethod
    def of(cls, settings: Settings, provided: Collection[str], place: str | None) -> "Imported | None":
        """`place` is a `Finding.target_source`. None for a function whose source cannot be had."""
        name = settings.target or ""
        if name.endswith(".pickle"):
            source = Path(name).with_suffix(".source")
            return cls([source.read_text()], provided, private=True) if source.is_file() else None
        here = "os.path.dirname(os.path.abspath(__file__))"
        if name in SHIPPED:  # Under its own name it would hide the package that it calls.
            module = f"{SHIPPED[name].stem}_target"
            return cls(_importing(module, here), provided, {f"{module}.py": SHIPPED[name].read_text()})
        if not name.endswith(".py"):
            return cls(_importing(name, "os.getcwd()"), provided)
        module = Path(name).stem
        if place and place.startswith(("./", "../")):
            folder = f"os.path.join({here}, {'../../' + os.path.dirname(place)!r})"
            return cls(_importing(module, folder), provided)
        # It is too far from the database to be found again.
        files = {each: text.decode(errors="replace") for each, text in target_files(name)[1].items()}
        return cls(_importing(module, here), provided, files, private=True)


def _importing(module: str, folder: str) -> list[str]:
    return [
        "import importlib, os, sys",
        f"sys.path.insert(0, {folder})",
        f"target = importlib.import_module({module!r})",
    ]


def script(
    case: Case,
    outcome: Outcome,
    environment: Environment,
    target: Imported | None,
    module: str = "",
    backend: str = "cpu",
) -> str:
    """A target that is a compiler is given `module`. A case that was only lowered is lowered for `backend`."""
    provided = target.provided if target else ()
    fills = Fills.of(case, environment.oracle_device(provided))
    # A crash or an exception while running may have come from any fill, and the first is the likeliest.
    fill = next(itertools.islice(fills, outcome.mismatch.fill_index if outcome.mismatch else 0, None))
    compiles = is_compiler(provided) and module
    source = for_compiler(case.plan, module, provided) if compiles else render(case.plan, provided, outcome.options)
    run = f"run({', '.join(source.arguments)})"
    if environment.lowered_only:
        platform = export_platform(backend)
        run = f"jax.export.export(jax.jit(run), platforms=[{platform!r}])({', '.join(source.arguments)}).out_avals[0]"
    check = _check(case, outcome, fill, run)
    lines = [
        *(f"# {_printable(line)}" for line in (case.name, f"{outcome.verdict}: {outcome.summary}")),
        *_preamble(case, outcome, environment, target),
        "",
        *fill.source(
            case.plan.reference, outcome.verdict == "wrong" or outcome.stage == "running" or bool(case.plan.baked)
        ),
        "",
        source.definitions,
        "",
        f"with {source.scope}:\n{textwrap.indent(check, '    ')}" if source.scope else check,
    ]
    return "\n".join(lines) + "\n"


def fails_alike(outcome: Outcome, status: int | None, output: str) -> bool:
    """Whether a script's exit status and output show the failure of `outcome`."""
    if outcome.verdict == "hang":
        return status is None or (status != 0 and "Timeout (" in output)
    if not status:
        return False
    if outcome.verdict == "wrong":
        return WRONG in output
    if outcome.verdict == "crash":
        died = symptoms.of_death(status, None, output, outcome.stage)
        return died.symptom == outcome.symptom or outcome.symptom == OUT_OF_MEMORY
    wanted = symptoms.normalised(outcome.summary.removeprefix(erratic.PREFIX).partition(": ")[2])
    lines = output.splitlines()
    joined = (" ".join(lines[i : i + 2]).partition(": ")[2] for i in range(len(lines)))
    return any(symptoms.normalised(line).startswith(wanted[:40]) for line in joined)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).replace("coding", "coding ")[:200]


def _preamble(case: Case, outcome: Outcome, environment: Environment, target: Imported | None) -> list[str]:
    variables, platform = {**environment.jax_config, **environment.variables}, environment.platform
    flags, mesh = f"{environment.xla_flags} {case.context.compiler.flags}".strip(), case.plan.mesh
    if platform == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
        if mesh or case.context.every_device:
            count = math.prod(mesh) if mesh else environment.devices
            flags = f"{flags} --xla_force_host_platform_device_count={count}".strip()
    variables |= {"XLA_FLAGS": flags} if flags else {}
    variables |= {"JAX_ENABLE_X64": "1"} if needs_x64(case.plan) else {}
    lines = ["import os", f"os.environ.update({variables!r})"] if variables else []
    lines.append(IMPORTS)
    if platform != "cpu":
        lines.append("assert jax.default_backend() != 'cpu'")
    lines += target.lines if target else []
    if outcome.verdict == "hang":
        lines.append(f"import faulthandler; faulthandler.dump_traceback_later({outcome.trace.timeout:.3g}, exit=True)")
    if outcome.symptom == OUT_OF_MEMORY:
        lines.append(_WATCH_MEMORY.format(limit=outcome.trace.max_memory or _MEMORY_GB))
    return lines


def _check(case: Case, outcome: Outcome, fill: Fill, run: str) -> str:
    if case.context.mistake:
        accepted = f"invalid input accepted: {case.context.mistake}"
        attempt = f"try:\n    jax.block_until_ready({run})\nexcept Exception as error:\n    print(error)"
        return f"{attempt}\nelse:\n    raise SystemExit({accepted!r})"
    if case.context.threads > 1:
        pool = f"__import__('concurrent.futures').futures.ThreadPoolExecutor({case.context.threads})"
        results = f"{pool}.map(lambda _: {run}, range({8 * case.context.threads}))"
    elif case.context.every_device:
        results = f"(jax.default_device(device)(lambda: {run})() for device in jax.local_devices())"
    else:
        results = (
            f"({run} for _ in range(20))"
            if (
                outcome.mismatch.varies
                if outcome.mismatch
                else outcome.stage == "running" and outcome.verdict != "wrong"
            )
            else ""
        )
    body = (
        "\n".join(_comparison(case, outcome, fill)) if outcome.verdict == "wrong" else "jax.block_until_ready(result)"
    )
    return f"for result in {results}:\n{textwrap.indent(body, '    ')}" if results else f"result = {run}\n{body}"


def _comparison(case: Case, outcome: Outcome, fill: Fill) -> Iterable[str]:
    wrong = outcome.mismatch
    position = wrong.result if wrong else 0
    type, enclosure = case.plan.reference.outputs[position].type, fill.evaluation.results[position]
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
    if type.size > LITERAL_ELEMENTS:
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
        first = 0 if type.size > LITERAL_ELEMENTS else wrong.elements[0].index
        yield f"np.testing.assert_allclose(got[{first}], want[{first}], rtol=0, atol={bound!r}, err_msg={WRONG!r})"
    else:
        yield f"np.testing.assert_array_equal(got, want, {WRONG!r})"
