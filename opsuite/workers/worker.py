"""Gives each case a verdict, whatever happens to the process that runs it."""

import collections
import dataclasses
import math
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import EVERY_CANDIDATE
from opsuite.device.dumps import dump_options, passes_in
from opsuite.errors import CannotRun, InputError
from opsuite.program import records
from opsuite.protocol.messages import Died, Forked, NotStarted, Reply, Stage
from opsuite.protocol.requests import CompilerOptions, Modules, Outline, Pinpoint, Request
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import START, STOP, resident_bytes
from opsuite.results import symptoms
from opsuite.results.environment import Info
from opsuite.results.outcome import OUT_OF_MEMORY, OUT_OF_TIME, OVER_BUDGET, Outcome, Trace
from opsuite.workers import scripts
from opsuite.workers.erratic import Refusals
from opsuite.workers.process import Process

_START_SECONDS = 120.0
_RETRY_SECONDS = (1.0, 2.0, 4.0)
_CHECKING_SECONDS = 3600.0
_STARTING = ("starting", "loading the target")
# A child is renewed before compiled code piles up.
_MAX_CASES = 1000
_MAX_GROWTH = 400e6
# An error on the device poisons its process. Autotuning runs kernels, so one may come while compiling too.
_STICKY = r"(?i)CUDA_ERROR|HIP_?ERROR|EXECUTION_FAILED|illegal|misaligned|launch fail"


class Cancelled(Exception):
    """The session is ending, and the case in flight has no verdict."""


def answer_in(reply: Any) -> Any:
    if isinstance(reply, dict) and "bad input" in reply:
        raise InputError(reply["bad input"])
    return reply


class Worker:
    """One supervised child, replaced whenever it dies, hangs or may be poisoned. For one thread at a time."""

    def __init__(self, settings: Settings, lane: int = 0, start: bool = True):
        """With `start`, JAX is imported in the background right away."""
        self.settings, self._lane = settings, lane
        self._process = Process(settings, lane) if start else None
        self._info: Info | None = None
        self._pid = self._served = self._base_memory = 0
        self._budget, self._over_budget = 0.0, False
        self._refused_flags: set[str] = set()
        self._flags = ""
        """Those of the compiler setting that the child runs under."""
        self._recent: collections.deque[float] = collections.deque(maxlen=50)
        self._refusals = Refusals()
        self._holds: dict[str, bool] = {}
        self._cancelled, self._checking = threading.Event(), False

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        """Of the present child, if positive."""
        return self._pid

    def info(self) -> Info:
        """Raises if the process cannot start."""
        if self._info is None:
            self._start()
        assert self._info is not None
        return self._info

    def run(
        self, case: Case, *, timeout_factor: float = 1, limit: float | None = None, budget: float = 0, **how: Any
    ) -> Outcome:
        """`how` holds fields of a `Request`.

        `timeout_factor` multiplies the default timeout. The case is given up as skipped after `limit` seconds, or once
        the child holds more than `budget` bytes.
        """

        def judge(case: Case) -> Outcome:
            self._budget = budget
            try:
                return self._judge(Request(case, **how), timeout_factor, limit)
            finally:
                self._budget, self._over_budget = 0, False

        outcome = self._refusals.settled(case, judge(case), judge)
        for dtype in sorted(set(case.plan.dtypes) - {"float32"}):
            if outcome.failed and not self.round_trips(dtype):
                return Outcome("unsupported", f"{dtype} cannot be sent to the device and back")
        return outcome

    def _judge(self, request: Request, timeout_factor: float, limit: float | None) -> Outcome:
        timeout = self.settings.timeout or timeout_factor * self._default_timeout(request.case)
        reply = self._request(request, timeout, limit)
        outcome = reply if isinstance(reply, Outcome) else Outcome.from_json(reply)
        if outcome.passed:
            self._recent.append(outcome.seconds)
        poisoned = outcome.stage == "running" or re.search(_STICKY, outcome.trace.log)
        if (outcome.verdict == "error" and poisoned) or outcome.symptom == OUT_OF_MEMORY:
            self.renew()
        return outcome

    def round_trips(self, dtype: str) -> bool:
        """Whether the device can hold `dtype` at all."""
        for _ in range(2):  # The case before may have left the child to die, and then a fresh one is asked.
            if dtype not in self._holds:
                reply = self._ask({"dtype": dtype}, _START_SECONDS, _START_SECONDS)
                self._holds |= {dtype: reply} if isinstance(reply, bool) else {}
        return self._holds.setdefault(dtype, False)

    def modules(self, case: Case, without_target: bool = False, fill: int | None = None) -> Modules:
        request = Request(case, "modules", without_target=without_target, fill=fill)
        reply = self._request(request, _START_SECONDS, self._default_timeout(case))
        return Modules() if isinstance(reply, Outcome) else Modules(**reply)

    def bound(self, case: Case) -> Case:
        """With its reference, where that is the target's. It must be a case that the target takes."""
        if not case.geometry.operator.is_users:
            return case
        if isinstance(reply := self._request(Request(case, "bind"), _CHECKING_SECONDS), Outcome):
            raise CannotRun(f"reading the kernel's reference ended the process: {reply.summary}")
        return Case.from_json(reply)

    def outline(self, program: str) -> Outline:
        """Reads a user's program. One in Python must be the target. Raises `InputError` if it cannot be read."""
        reply = self._ask({"outline": program}, _CHECKING_SECONDS)
        if isinstance(reply, Outcome):
            raise InputError(f"{program}: reading it ended the process: {reply.summary}")
        return records.decode(Outline, reply, "outline")

    def pinpoint(self, case: Case, limit: float, without_target: bool = False) -> Pinpoint:
        with tempfile.TemporaryDirectory() as folder:
            # A constant that a dump leaves out would be parsed as zeros.
            dump: CompilerOptions = {**dump_options(folder), "xla_dump_large_constants": True}
            request = Request(case, "pinpoint", without_target=without_target, options=dump)
            reply = self._request(request, limit, limit)
        return Pinpoint() if isinstance(reply, Outcome) else records.decode(Pinpoint, reply, "pinpoint")

    def passes(self, case: Case, every: bool, limit: float, without_target: bool = False) -> list[tuple[str, str]]:
        """In order, each compiler pass that ran (or only those that changed the module), and the one after it."""
        with tempfile.TemporaryDirectory() as folder:
            self.run(case, limit=limit, without_target=without_target, options=dump_options(folder, every))
            return passes_in(Path(folder))

    def run_script(
        self, source: str, timeout: float, beside: Mapping[str, str] | None = None
    ) -> tuple[int | None, str]:
        """Runs Python source in a fresh interpreter. Returns its exit status, None for a timeout, and its output.

        `beside` has the files that are stored with it, by name.
        """
        if self.settings.is_exclusive:
            self.renew()
        result = scripts.run(source, self.settings, beside or {}, timeout, self._cancelled)
        if self._cancelled.is_set():
            raise Cancelled
        return result

    def renew(self) -> None:
        """Ends the child, which frees the device. The next request starts a fresh one."""
        if self._pid and self._process:
            self._process.command(STOP)
            while (message := self._process.receive(30)) and not isinstance(message, Died):
                pass
            if not isinstance(message, Died) or message.supervisor:
                self.close()
        self._pid = 0

    def freshen(self) -> None:
        """Makes sure that the next case is the first that its child runs."""
        if self._served:
            self.renew()

    def cancel(self) -> None:
        """From any thread: makes this and every later request raise `Cancelled`."""
        self._cancelled.set()

    def resume(self) -> None:
        """Undoes `cancel`."""
        self._cancelled.clear()

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process, self._pid = None, 0

    def _default_timeout(self, case: Case) -> float:
        usual = statistics.median(self._recent) if self._recent else 0.3
        # Accelerators autotune, and a large case takes its time on any device.
        floor = 15.0 if self.settings.backend == "cpu" else 90.0
        return max(floor, 100 * usual) + case.plan.reference.work / 2e6 + case.plan.forward.foldable_work / 2e4

    def _start(self) -> None:
        for pause in (*_RETRY_SECONDS, None):
            self._process = self._process or Process(self.settings, self._lane)
            self._process.command(START + f"{self._flags}\n".encode())
            self._pid = -1
            message, stage = self._wait(_START_SECONDS, math.inf, "starting")
            if isinstance(message, Reply):
                self._info, self._served = records.decode(Info, message.value, "info"), 0
                return
            last_words = (self._process.log().strip().splitlines() or ["no output"])[-1][:300]
            self._end(message)
            if stage == "loading the target":
                died = f"the target {self.settings.target} ended or hung the process on import: {last_words}"
                raise InputError(message.text if isinstance(message, NotStarted) else died)
            if isinstance(message, Died):
                hopeless, text = message.supervisor and not self._info, f"the worker could not start: {last_words}"
            elif message:
                hopeless, text = message.cause == "absent", message.text
            else:
                hopeless, text = False, f"the device did not answer in {_START_SECONDS:.0f} s"
            if hopeless or pause is None:
                raise CannotRun(text)
            self._cancelled.wait(pause)

    def _end(self, message: NotStarted | Died | None) -> None:
        """Makes sure that the child is gone, given its last message."""
        if isinstance(message, Died):
            self._pid = 0
            if message.supervisor:
                self.close()
        self.renew()

    def _is_over_budget(self) -> bool:
        """Once it is, it stays so until the next case, even if the child has since freed some memory."""
        self._over_budget |= bool(self._budget) and resident_bytes(self._pid) > self._budget
        return self._over_budget

    def _wait(self, timeout: float, end: float, stage: str) -> tuple[Reply | NotStarted | Died | None, str]:
        """The child's answer or death, or None at `end` or once a stage took `timeout`; and the last stage."""
        assert self._process
        deadline = time.monotonic() + (timeout if stage == "starting" else _CHECKING_SECONDS)
        while time.monotonic() < min(deadline, end) and (stage in _STARTING or not self._is_over_budget()):
            if self._cancelled.is_set():
                raise Cancelled
            message = self._process.receive(0.1)
            if isinstance(message, Forked):
                self._pid = message.pid
            elif isinstance(message, Stage):
                self._checking = message.name == "checking"
                stage = stage if self._checking else message.name
                deadline = time.monotonic() + (_CHECKING_SECONDS if self._checking else timeout)
            elif message:
                return message, stage
        return None, stage

    def _request(self, request: Request, timeout: float, limit: float | None = None) -> Any:
        context = request.case.context
        if (flags := context.compiler.flags) != self._flags and flags not in self._refused_flags:
            self.renew()
            self._flags = flags
            try:
                self._start()
            except CannotRun:
                if not flags:
                    raise
                self._flags = ""  # XLA aborts on a flag that it does not know.
                self._refused_flags.add(flags)
        if flags != self._flags:
            return Outcome.without_setting(context.compiler_setting)
        if context.compiler_setting == EVERY_CANDIDATE:
            self.freshen()  # XLA lists no candidates for an operation that it has tuned before.
        return self._ask(records.encode(request), timeout, limit)

    def _ask(self, request: records.Json, timeout: float, limit: float | None = None) -> Any:
        if self._pid and self._served and "program" not in request:
            self._base_memory = resident_bytes(self._pid) if self._served <= 5 else self._base_memory
            if self._served >= _MAX_CASES or resident_bytes(self._pid) - self._base_memory > _MAX_GROWTH:
                self.renew()
        if not self._pid:
            self._start()
        assert self._process
        self._served += "case" in request
        start = time.monotonic()
        self._checking = "case" in request
        self._process.send(request)
        end = math.inf if limit is None else start + limit
        message, stage = self._wait(timeout, end, "preparing")
        if isinstance(message, Reply):
            return answer_in(message.value)
        log, out_of_time, over_budget = (
            self._process.log(),
            time.monotonic() >= end,
            not message and self._is_over_budget(),
        )
        self._end(message)
        if over_budget:
            outcome = OVER_BUDGET
        elif isinstance(message, Died) and self._checking and message.reason:
            outcome = Outcome("skipped", "the reference needs more than --max-memory")
        elif isinstance(message, Died):
            outcome = symptoms.of_death(message.status, message.reason, log, stage)
            if message.reason:
                trace = dataclasses.replace(outcome.trace, max_memory=self.settings.memory_limit)
                outcome = dataclasses.replace(outcome, trace=trace)
        elif out_of_time:
            outcome = OUT_OF_TIME
        else:
            summary = f"no answer after {timeout:.3g} s of {stage}"
            outcome = Outcome("hang", summary, f"hang while {stage}", False, stage, Trace(timeout=timeout))
        return dataclasses.replace(outcome, seconds=time.monotonic() - start)
