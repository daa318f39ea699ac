"""Runs one case in this process, and compares what comes out with its reference."""

import contextlib
import dataclasses
import functools
import itertools
import os
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import FORCED
from opsuite.cases.context import RESULT, Context
from opsuite.device import autotuner
from opsuite.device.excuses import excuse_for, lack_of_memory
from opsuite.device.large import LargeRun, fills_for
from opsuite.device.pinpoint import Counterexample
from opsuite.device.raised import Raised, lacks_setting, outcome_of
from opsuite.device.sweeping import outcome_of_sweep
from opsuite.errors import CaseError, UserCodeError
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.compare import compare, type_mismatch
from opsuite.oracle.evidence import Mismatch, mismatch_in
from opsuite.oracle.fills import EXAMPLE, Fill, Fills
from opsuite.oracle.residuals import Residuals
from opsuite.oracle.sampled import SampledFills
from opsuite.oracle.stored import StoredFill
from opsuite.oracle.tightness import share_of_bound
from opsuite.program import records
from opsuite.program.promises import Device
from opsuite.program.step import Unsampled
from opsuite.protocol.messages import CHECKING, Stage
from opsuite.protocol.requests import Check, Locate, Lower, Modules, Pinpoint
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import SCRATCH
from opsuite.results import symptoms
from opsuite.results.outcome import Outcome, Trace
from opsuite.subjects.base import Subject
from opsuite.subjects.executable import Executable, Results
from opsuite.subjects.refusals import is_absence

# A race shows on some calls only.
_REPEATS = 3


class Judge:
    """For one request, whose case the subject has bound."""

    def __init__(self, settings: Settings, subject: Subject, device: Device, on_stage: Callable[[Stage], None]):
        self._settings = settings
        self._subject = subject
        self._on_stage = on_stage
        self.device = device
        self._data: StoredFill | None = None
        """What is running, or last ran."""
        self._counterexample: Counterexample | None = None
        self._candidates: list[str] = []
        self._announced = Stage(CHECKING)
        """How far a large case is. Each later stage says so too."""

    def judge(self, request: Check) -> Outcome:
        start = time.perf_counter()
        try:
            outcome = excuse_for(request, self._settings, self.device.platform) or self._with_each_candidate(request)
        except Unsampled as error:
            outcome = Outcome("skipped", str(error))
        except UserCodeError:
            raise
        except MemoryError:
            outcome = Outcome("skipped", "the reference ran out of memory")
        except Exception as error:
            line = symptoms.first_line(error)
            outcome = Outcome("internal", line, symptoms.normalised(line), trace=Trace(traceback.format_exc()))
        estimated = outcome.checked and self._subject.estimates(request.case)
        return dataclasses.replace(outcome, estimated=estimated, seconds=time.perf_counter() - start)

    def pinpoint(self, request: Locate) -> Pinpoint:
        """The request's options must dump every pass."""
        self.judge(Check(request.case, options=request.options))
        if not self._counterexample:
            return Pinpoint()
        stablehlo = self.modules(Lower(request.case)).stablehlo
        if not self._subject.traits.uses_xla:
            return self._counterexample.of_module(stablehlo)
        return self._counterexample.pinpoint(stablehlo, Path(str(request.options["xla_dump_to"])))

    def modules(self, request: Lower) -> Modules:
        texts = []
        with contextlib.suppress(Exception):  # The fault itself may be that it cannot be lowered.
            executable = self._subject.executable(request.case, {})
            fills = self._fills(request.case)
            fill = fills.restored(request.data) if request.data else next(iter(fills))
            arrays = fills.to_lower(fill)
            with self._in_stage("tracing"), executable.defined(arrays):
                executable.lower(arrays)
                texts.append(executable.stablehlo())
                texts.append(executable.hlo())
            has_inputs = request.data and not isinstance(fills, SampledFills)
            texts.append(self._subject.commands(executable.entry(arrays)[1] if has_inputs else None))
        return Modules(*map(symptoms.without_paths, texts or [request.case.geometry.module]))

    def _fills(self, case: Case) -> Fills:
        return fills_for(case, self._subject, self.device, self._settings)

    @contextlib.contextmanager
    def _in_stage(self, stage: str, fill: Fill | None = None) -> Iterator[None]:
        self._data = fill.stored if fill else None
        self._on_stage(dataclasses.replace(self._announced, name=stage, data=records.encoded(self._data)))
        try:
            yield
        except Exception as error:
            raise Raised(error, stage) from None
        finally:
            self._on_stage(dataclasses.replace(self._announced, name=CHECKING))

    def _announce(self, stage: Stage) -> None:
        self._announced = stage
        self._on_stage(stage)

    def _with_each_candidate(self, request: Check) -> Outcome:
        """The first failure of the autotuner's choice, or of any other candidate that compiling the case listed."""
        outcome = self._on_all_data(request)
        if not outcome.passed or not self._candidates:
            return outcome
        checked = 0
        for candidate in self._candidates:
            other = self._on_all_data(dataclasses.replace(request, options={**request.options, FORCED: candidate}))
            if other.checked:
                checked += 1
            if other.failed:
                return dataclasses.replace(other, candidate=candidate, candidates=checked)
        return dataclasses.replace(outcome, candidates=checked)

    def _on_all_data(self, request: Check) -> Outcome:
        case = request.case
        fills = self._fills(case)
        stored = []
        with contextlib.suppress(CaseError):  # A kernel may declare other arguments than it did.
            if request.data:
                stored.append(fills.restored(request.data))
        if stored and case.plan.baked:  # Its constants may not be those of the case's own fills.
            outcome = self._attempt(request, fills, iter([stored.pop()]))
            if not outcome.passed:
                return outcome
            fills = self._fills(case)
        return self._attempt(request, fills, itertools.chain(stored, fills))

    def _attempt(self, request: Check, fills: Fills, each: Iterator[Fill]) -> Outcome:
        case = request.case
        if not (first := next(each, None)):
            return self._without_data(request)
        arrays = fills.to_lower(first)
        each = itertools.chain([first], each)
        executable = self._subject.executable(case, request.options)
        try:
            with contextlib.ExitStack() as stack:
                with self._in_stage("tracing"):
                    stack.enter_context(executable.defined(arrays))
                if self._settings.lower_only:
                    with self._in_stage("tracing"):
                        result = executable.export(arrays, self._settings.backend)
                    outcome = self._misshapen(case, fills, result) or Outcome("pass")
                else:
                    if request.options or not case.context.eager:
                        with self._in_stage("tracing"):
                            executable.lower(arrays)
                        self._compile(executable, request)
                    if isinstance(fills, SampledFills):
                        outcome = self._run_large(request, executable, fills, each)
                    else:
                        outcome = self._on_each_seed(request, executable, fills, each)
                        outcome = self._beside_the_example(outcome, executable, fills)
        except Raised as raised:
            return self._raised(case, executable, raised)
        return dataclasses.replace(outcome, idle=executable.idle)

    def _beside_the_example(self, outcome: Outcome, executable: Executable, fills: Fills) -> Outcome:
        """Generated data may break a precondition that a kernel's example arguments meet."""
        if not outcome.mismatch or outcome.mismatch.fill == EXAMPLE or not (fill := fills.on_example()):
            return outcome
        (results, *_) = self._distinct_results(executable, fill, 1)
        is_right = all(compare(fills, fill, x, position).verdict != "wrong" for position, x in enumerate(results))
        return dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, spares_example=is_right))

    def _without_data(self, request: Check) -> Outcome:
        """A module needs none to fail in the compiler."""
        if request.case.geometry.module and self._subject.traits.uses_xla and not self._settings.lower_only:
            executable = self._subject.executable(request.case, request.options)
            try:
                self._compile(executable, request)
            except Raised as raised:
                return self._raised(request.case, executable, raised)
        return Outcome("skipped", self._subject.without_data)

    def _compile(self, executable: Executable, request: Check) -> None:
        context = request.case.context
        if not context.compiler.lists_candidates or FORCED in request.options or context.mistake:
            with self._in_stage("compiling"):
                executable.compile()
            return
        with tempfile.TemporaryDirectory(dir=os.environ.get(SCRATCH)) as folder:
            log = Path(folder, "autotuner.txt")
            with self._in_stage("compiling"):
                module = executable.compile_with({str(autotuner.log_option()): str(log)})
            if log.exists():
                self._candidates = autotuner.candidates_in(log.read_text(), module)

    def _run_large(self, request: Check, executable: Executable, fills: SampledFills, each: Iterable[Fill]) -> Outcome:
        if lack := lack_of_memory(request.case, self._settings, executable.scratch_bytes()):
            return lack
        running = functools.partial(self._in_stage, "running")
        misshapen = functools.partial(self._misshapen, request.case, fills)
        run = LargeRun(fills, executable, self._announce, running, misshapen)
        return run.outcome(each, request.measure or self._subject.measures)

    def _on_each_seed(self, request: Check, executable: Executable, fills: Fills, each: Iterable[Fill]) -> Outcome:
        case = request.case
        if isinstance(case.geometry, Sweep):
            return self._swept(request, case.geometry, executable, fills, next(iter(each)))
        outcome = self._run(case, executable, fills, each, request.measure or self._subject.measures)
        if not outcome.passed or case.plan.baked:
            return outcome
        for seed in range(request.seeds):
            if seed != case.seed:
                other = dataclasses.replace(case, seed=seed)
                fills = self._subject.fills(other, self.device)
                again = self._run(other, executable, fills, fills, measure=False)
                if again.failed:
                    return dataclasses.replace(again, seed=seed)
        return outcome

    def _swept(self, request: Check, sweep: Sweep, executable: Executable, fills: Fills, fill: Fill) -> Outcome:
        (results, *_) = self._distinct_results(executable, fill, 1)
        outcome = self._misshapen(request.case, fills, results)
        outcome = outcome or outcome_of_sweep(sweep, fill, results, request.measure)
        # A module's own enclosure is too wide on subnormals to say where the fault comes in.
        if (found := outcome.mismatch) and request.case.features.get("region") != "subnormal":
            self._counterexample = Counterexample(executable, fill, found.result, results[found.result], self.device)
        return outcome

    def _run(self, case: Case, executable: Executable, fills: Fills, each: Iterable[Fill], measure: bool) -> Outcome:
        """It goes on past a wrong result while there are others, so that one fault does not hide the next."""
        first: Outcome | None = None
        wrong: set[int] = set()
        count = len(fills.program.outputs)
        inexact = False
        used = 0.0
        residuals = Residuals(fills)
        for index, fill in enumerate(itertools.chain(each, fills.spare())):
            for number, arrays in enumerate(self._distinct_results(executable, fill, 1 if index else _REPEATS)):
                if misshapen := self._misshapen(case, fills, arrays):
                    return misshapen
                if not first and (broken := residuals.mismatch(fill, arrays)):
                    return _wrong(dataclasses.replace(broken, varies=number > 0), fill)
                for position, result in enumerate(arrays):
                    comparison = compare(fills, fill, result, position)
                    inexact |= comparison.verdict == "inexact"
                    if measure:
                        used = max(used, share_of_bound(comparison))
                    if comparison.verdict == "wrong":
                        wrong.add(position)
                    if wrong and not first:
                        self._counterexample = Counterexample(executable, fill, position, result, self.device)
                        found = mismatch_in(fills, fill, comparison, position, _blocks(case))
                        first = _wrong(dataclasses.replace(found, varies=number > 0), fill)
            if len(wrong) == count:
                break
        if first:
            return dataclasses.replace(first, wrong_results=tuple(sorted(wrong)) if count > 1 else ())
        return Outcome("inexact" if inexact else "pass", weak=fills.weak, bound_used=used if measure else None)

    def _distinct_results(self, executable: Executable, fill: Fill, calls: int) -> list[Results]:
        with self._in_stage("running", fill):
            first, *others = (arrays for _ in range(calls) for arrays in executable.results(fill.arrays))
        return [first, *(arrays for arrays in others if not _same(arrays, first))]

    def _misshapen(self, case: Case, fills: Fills, results: Any) -> Outcome | None:
        if case.context.mistake:
            summary = f"invalid input accepted: {case.context.mistake}"
            return Outcome("error", summary, summary, not self._subject.members, "running")
        if mismatch := type_mismatch(fills, results):
            return Outcome("wrong", mismatch[1], f"wrong {mismatch[0]}", stage="running")
        return None

    def _raised(self, case: Case, executable: Executable, raised: Raised) -> Outcome:
        if lacks_setting(case, raised.error):
            return Outcome.without_setting(case.context.compiler_setting)
        line = executable.line_that_raised(raised.error)
        if case.context.mistake and not (line and is_absence(raised.error)):
            return self._refused_rightly(case)
        outcome = outcome_of(raised, case, self._subject, line, self._settings.refusals)
        return dataclasses.replace(outcome, data=self._data) if outcome.failed else outcome

    def _refused_rightly(self, case: Case) -> Outcome:
        """An exception on invalid arguments shows nothing, unless the same call with valid ones runs."""
        context = Context(eager=case.context.eager, compiler_setting=case.context.compiler_setting)
        twin = self._on_all_data(Check(dataclasses.replace(case, context=context)))
        self._candidates = []
        if twin.passed or twin.verdict == "wrong":
            return Outcome("pass", idle=twin.idle)
        return Outcome("skipped", "the valid call raises too") if twin.failed else twin


def _wrong(mismatch: Mismatch, fill: Fill) -> Outcome:
    return Outcome.of_wrong_values(mismatch.summary, mismatch, fill.stored)


def _same(a: list[np.ndarray], b: list[np.ndarray]) -> bool:
    return [(x.shape, x.tobytes()) for x in a] == [(x.shape, x.tobytes()) for x in b]


def _blocks(case: Case) -> list[tuple[int, int, str]]:
    """The axes of the result that fall into shards or groups."""
    context = case.context
    roles = case.geometry.roles()
    if context.transforms or any(n.on == RESULT for n in context.neighbours):
        return []
    splits = context.sharding.splits if context.sharding else ()
    blocks = [
        (s.axis, context.sharding.mesh[s.over], "shard") for s in splits if s.array == RESULT and context.sharding
    ]
    if roles and "feature" in roles[-1] and int(case.features.get("groups", 1)) > 1:
        blocks.append((roles[-1].index("feature"), int(case.features["groups"]), "group"))
    return blocks
