"""Runs one case in this process and gives it a verdict."""

import contextlib
import dataclasses
import functools
import itertools
import os
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from platform import machine
from typing import Any

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.compiled import devices_needed
from opsuite.cases.compiler_settings import DEFAULT, EVERY_CANDIDATE, FORCED, CompilerSetting
from opsuite.cases.context import RESULT, Context
from opsuite.cases.limits import over_limit
from opsuite.device import autotuner
from opsuite.device.pinpoint import Witness
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.oracle.compare import compare, type_mismatch
from opsuite.oracle.evidence import Mismatch, mismatch_in
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.projection import Projection
from opsuite.oracle.tightness import Gauge
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.protocol.requests import Modules, Pinpoint, Request
from opsuite.protocol.settings import Settings, kind_of
from opsuite.protocol.supervision import SCRATCH
from opsuite.results import symptoms
from opsuite.results.outcome import OUT_OF_MEMORY, WRONG_VALUES, Outcome, Trace
from opsuite.steps.opaque import Opaque
from opsuite.subjects import kernel as kernel_file
from opsuite.subjects.executable import Executable, ModuleExecutable
from opsuite.subjects.refusals import COMPLETE_SINCE, is_absence, is_refusal
from opsuite.subjects.target import Target
from opsuite.subjects.user_program import UserProgram

# A race shows on some calls only.
_REPEATS = 3


class _Raised(Exception):
    """JAX or the target raised `__cause__`. Any other exception is a bug of opsuite's own."""


class Judge:
    def __init__(
        self,
        settings: Settings | None = None,
        target: Target | None = None,
        on_stage: Callable[[str], None] = lambda stage: None,
    ):
        self.settings, self.target, self._on_stage = settings or Settings(), target, on_stage
        self._has_target = bool(target and target.provided)
        self._compiler = target and target.compiler
        platform = "plugin" if self._compiler else kind_of(jax.default_backend())
        precision = jax.config.jax_default_matmul_precision
        self.device = Device(platform, precision, self._has_target, assume=tuple(self.settings.assume))
        self.program: UserProgram | None = None
        """What runs under a request that names a program."""
        self._stage = ""
        self._witness: Witness | None = None
        self._candidates: list[str] = []

    def pinpoint(self, request: Request) -> Pinpoint:
        """The request's options must dump every pass."""
        if not (self.judge(request.case, request).mismatch and (witness := self._witness)):
            return Pinpoint()
        stablehlo = self.modules(request.case).stablehlo
        if self._compiler:
            return witness.of_module(stablehlo)
        return witness.pinpoint(stablehlo, Path(str(request.options["xla_dump_to"])))

    def judge(self, case: Case, request: Request | None = None) -> Outcome:
        start, self._witness, self._candidates = time.perf_counter(), None, []
        try:
            request = request or Request(case)
            outcome = self._excused(case, bool(request.program)) or self._with_each_candidate(case, request)
        except MemoryError:
            outcome = Outcome("skipped", "the reference ran out of memory")
        except Exception as error:
            line = symptoms.first_line(error)
            outcome = Outcome("internal", line, symptoms.normalised(line), trace=Trace(traceback.format_exc()))
        return dataclasses.replace(outcome, seconds=time.perf_counter() - start)

    def modules(self, case: Case, fill: int | None = None) -> Modules:
        texts = []
        with contextlib.suppress(Exception):  # The fault itself may be that it cannot be lowered.
            executable, first = self._executable(Request(case)), next(iter(self._fills(case)))
            with executable.defined(first.arrays):
                texts.append(executable.lower(first.arrays).as_text())
                texts.append(executable.lower(first.arrays).as_text("hlo"))
            if self.target and self._compiler and (commands := getattr(self.target.module, "commands", None)):
                shown = None if fill is None else next(itertools.islice(self._fills(case), fill, None))
                texts.append(commands(shown and executable.entry(shown.arrays)[1]))
        return Modules(*map(symptoms.without_paths, texts))

    def _fills(self, case: Case, whole: bool = False) -> Fills:
        return Fills.of(case, self.device, self.program.given if self.program and whole else None)

    def _executable(self, request: Request) -> Executable:
        case = request.case
        if request.program and self.program:
            return self.program.executable(case, request.options)
        if self._compiler:
            from opsuite.subjects.compiler import CompilerExecutable  # An old jaxlib lacks what it imports.

            return CompilerExecutable(case, self._compiler)
        if case.geometry.module:
            return ModuleExecutable(case, case.geometry.module, request.options)
        return Executable(case, self.target, request.options)

    def _excused(self, case: Case, whole: bool) -> Outcome | None:
        if reason := over_limit(case, self.settings.max_elements, self.settings.max_work):
            return Outcome("skipped", reason)
        if not (whole or case.geometry.module) and any(
            isinstance(x.step, Opaque) for x in case.plan.forward.everywhere()
        ):
            return Outcome("skipped", "it has a step that only its own module can run")
        if case.context.compiler_setting != DEFAULT and not self._obeys(case.context.compiler):
            return Outcome.without_setting(case.context.compiler_setting)
        if case.context.compiler_setting == EVERY_CANDIDATE and not autotuner.log_option():
            return Outcome.without_setting(EVERY_CANDIDATE)
        if (devices := devices_needed(case.plan)) > jax.local_device_count():
            return Outcome("skipped", f"needs {devices} devices")
        for path in case.geometry.operator.calls if jax.__version_info__ < COMPLETE_SINCE else ():
            if not functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), jax):
                return Outcome("skipped", f"jax {jax.__version__} has no jax.{path}")
        if self.target and (reason := self.target.domain.excludes(case)):
            return Outcome("unsupported", f"the target does not take {reason}")
        for dtype in case.plan.dtypes:
            if dtype != "bool" and not hasattr(jax.numpy, dtype):
                return Outcome("unsupported", f"this JAX has no {dtype}")
        return None

    def _obeys(self, setting: CompilerSetting) -> bool:
        """XLA accepts another platform's options, and another processor's instruction sets, and ignores them."""
        started_so = setting.flags in os.environ.get("XLA_FLAGS", "").split() and machine() == "x86_64"
        here = self.device.platform in setting.shares and not self.settings.lower_only
        return here and (started_so or not setting.flags)

    @contextlib.contextmanager
    def _in_stage(self, stage: str) -> Iterator[None]:
        self._stage = stage
        self._on_stage(stage)
        try:
            yield
        except Exception as error:
            raise _Raised from error
        finally:
            self._on_stage("checking")

    def _with_each_candidate(self, case: Case, request: Request) -> Outcome:
        """The first failure of the autotuner's choice, or of any other candidate that compiling the case listed."""
        outcome = self._attempt(case, request)
        if not (self._candidates and outcome.passed) or case.context.mistake:
            return outcome
        checked = 0
        for candidate in self._candidates:
            forced = dataclasses.replace(request, options={**request.options, FORCED: candidate})
            other = self._attempt(case, forced)
            checked += other.passed or other.failed
            if other.failed:
                return dataclasses.replace(other, candidate=candidate, candidates=checked)
        return dataclasses.replace(outcome, candidates=checked)

    def _attempt(self, case: Case, request: Request) -> Outcome:
        fills = self._fills(case, bool(request.program))
        each, projection = iter(fills), None if case.context.mistake or request.program else Projection.of(fills)
        if projection:
            arrays = projection.arrays
        elif first := next(each, None):
            arrays, each = first.arrays, itertools.chain([first], each)
        else:
            if fills.device.liberties:
                return Outcome("skipped", "the reference loops for too long, or is finite on no data")
            return Outcome("skipped", "on every fill it overflows, has no derivative or does not end")
        executable = self._executable(request)
        try:
            with contextlib.ExitStack() as stack:
                with self._in_stage("tracing"):
                    stack.enter_context(executable.defined(arrays))
                if self.settings.lower_only:
                    with self._in_stage("tracing"):
                        result = executable.export(arrays, self.settings.backend)
                    return self._misshapen(case, fills, result) or Outcome("pass")
                if request.options or not case.context.eager:
                    with self._in_stage("tracing"):
                        executable.lower(arrays)
                    self._compile(executable, request)
                if projection:
                    with self._in_stage("running"):
                        results = executable.results(arrays)
                    if all(len(each) == 1 and projection.agrees(each[0]) for each in results):
                        return Outcome("pass", weak=True)  # Small integers say nothing of precision.
                outcome = self._run(case, executable, fills, each, request.measure)
                for seed in range(0 if case.plan.baked else request.seeds):
                    if outcome.passed and seed != case.seed:
                        other = dataclasses.replace(case, seed=seed)
                        again = self._run(other, executable, fills := self._fills(other), iter(fills), False)
                        outcome = dataclasses.replace(again, seed=seed) if again.failed else outcome
                return outcome
        except _Raised as raised:
            assert raised.__cause__
            return self._raised(case, executable, raised.__cause__)

    def _compile(self, executable: Executable, request: Request) -> None:
        lists = request.case.context.compiler_setting == EVERY_CANDIDATE and FORCED not in request.options
        log_option = autotuner.log_option() if lists else None
        if not log_option or type(executable) is not Executable:
            with self._in_stage("compiling"):
                executable.compile()
            return
        with tempfile.TemporaryDirectory(dir=os.environ.get(SCRATCH)) as dump:
            log = Path(dump, "autotuner.txt")
            with self._in_stage("compiling"):
                module = executable.compile_with({log_option: str(log)})
            self._candidates = autotuner.candidates_in(log.read_text(), module) if log.exists() else []

    def _run(self, case: Case, executable: Executable, fills: Fills, each: Iterator[Fill], measure: bool) -> Outcome:
        inexact, gauge = False, Gauge()
        for index, fill in enumerate(each):
            with self._in_stage("running"):
                results = [r for _ in range(1 if index else _REPEATS) for r in executable.results(fill.arrays)]
            for number, arrays in enumerate(results):
                if number and _same(arrays, results[0]):
                    continue
                if outcome := self._misshapen(case, fills, arrays):
                    return outcome
                for position, result in enumerate(arrays):
                    comparison = compare(fills, fill, result, position)
                    if comparison.verdict == "wrong":
                        self._witness = Witness(executable, fill, position, result, self.device)
                        found = mismatch_in(fills, fill, comparison, position, _blocks(case))
                        return _wrong(dataclasses.replace(found, fill_index=index, varies=number > 0))
                    inexact |= comparison.verdict == "inexact"
                    if measure:
                        gauge.add(position, comparison, fill.name == "given")
        evaluated = measure and not any(isinstance(node.step, Opaque) for node in fills.program.everywhere())
        tightness = gauge.tightness(fills.loose, evaluated) if measure else None
        return Outcome("inexact" if inexact else "pass", weak=fills.weak, tightness=tightness)

    def _misshapen(self, case: Case, fills: Fills, results: Any) -> Outcome | None:
        if case.context.mistake:
            summary = f"invalid input accepted: {case.context.mistake}"
            return Outcome("error", summary, summary, not self._has_target, "running")
        if mismatch := type_mismatch(fills, results):
            return Outcome("wrong", mismatch[1], f"wrong {mismatch[0]}", stage="running")
        return None

    def _refused_rightly(self, case: Case) -> Outcome:
        """An exception on invalid arguments shows nothing, unless the same call with valid ones runs."""
        context = Context(eager=case.context.eager, compiler_setting=case.context.compiler_setting)
        valid = dataclasses.replace(case, context=context)
        twin = self._attempt(valid, Request(valid))
        if twin.passed or twin.verdict == "wrong":
            return Outcome("pass")
        return Outcome("skipped", "the valid call raises too") if twin.failed else twin

    def _raised(self, case: Case, executable: Executable, error: BaseException) -> Outcome:
        unknown = (f"No such compile option: '{name}'" for name in case.context.compiler.options)
        if case.context.compiler.options and any(text in str(error) for text in (*unknown, "'compiler_options'")):
            return Outcome.without_setting(case.context.compiler_setting)
        if case.context.mistake and not (is_absence(error) and executable.line_that_raised(error)):
            return self._refused_rightly(case)
        stage = self._stage
        if case.context.eager:  # Each primitive is traced and compiled when it is called.
            stage = "compiling" if type(error).__name__.endswith(("JaxRuntimeError", "XlaRuntimeError")) else "tracing"
        # What a compiler raises while it compiles names a check of its own, unless it only says that a command failed.
        names_check = self._compiler and stage != "running" and not isinstance(error, subprocess.SubprocessError)
        outcome = symptoms.of_exception(error, stage, self._has_target and not names_check)
        if (
            "RESOURCE_EXHAUSTED" in outcome.summary
            and "memory" in outcome.summary.lower()
            and "shared" not in outcome.summary.lower()
        ):
            return Outcome("skipped", "the device ran out of memory", OUT_OF_MEMORY)
        if is_absence(error) and (line := executable.line_that_raised(error)):
            if "target." in line and isinstance(error, TypeError) or jax.__version_info__ < COMPLETE_SINCE:
                return dataclasses.replace(outcome, verdict="unsupported", specific=False)
            summary = f"jax {jax.__version__} no longer has what opsuite calls: {outcome.summary}"
            return dataclasses.replace(outcome, verdict="internal", summary=summary)
        if case.geometry.operator.is_users and stage == "tracing" and kernel_file.is_refusal(error):
            return dataclasses.replace(outcome, verdict="unsupported", specific=False)
        if is_refusal(error, self.settings.refusals):
            # What the user has declared a refusal is one at every size.
            by_table = is_refusal(error) and not isinstance(error, NotImplementedError)
            return dataclasses.replace(outcome, verdict="unsupported", specific=by_table and outcome.specific)
        return outcome


def _same(a: list[np.ndarray], b: list[np.ndarray]) -> bool:
    return [(x.shape, x.tobytes()) for x in a] == [(x.shape, x.tobytes()) for x in b]


def _wrong(found: Mismatch) -> Outcome:
    return Outcome("wrong", found.summary, WRONG_VALUES, stage="running", mismatch=found)


def _blocks(case: Case) -> list[tuple[int, int, str]]:
    """The axes of the result that fall into shards or groups."""
    context, roles = case.context, case.geometry.roles()
    if context.transforms or any(n.on == RESULT for n in context.neighbours):
        return []
    splits = context.sharding.splits if context.sharding else ()
    blocks = [
        (s.axis, context.sharding.mesh[s.over], "shard") for s in splits if s.array == RESULT and context.sharding
    ]
    if roles and "feature" in roles[-1] and int(case.features.get("groups", 1)) > 1:
        blocks.append((roles[-1].index("feature"), int(case.features["groups"]), "group"))
    return blocks


def round_trips(dtype: str) -> bool:
    """Whether an array of `dtype` can be sent to the device and back."""
    array = np.array([0, 1, 1]).astype(DTYPES[dtype].numpy)
    try:
        with in_64_bit_mode(True):
            back = np.asarray(jax.device_put(array))
    except Exception:
        return False
    return back.dtype == array.dtype and back.tobytes() == array.tobytes()
