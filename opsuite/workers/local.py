"""A worker on this machine. It answers each request, whatever happens to the process that runs it."""

import collections
import dataclasses
import math
import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from opsuite.cases.compiled import devices_needed
from opsuite.cases.limits import is_large
from opsuite.device.dumps import dump_options, dumped_passes
from opsuite.errors import CannotRun, InputError
from opsuite.oracle.stored import StoredFill
from opsuite.program import records
from opsuite.protocol.messages import CHECKING, MAKING_DATA, BadInput, Died, Forked, NotStarted, Reply, Stage
from opsuite.protocol.requests import (
    Check,
    CompilerOptions,
    Describe,
    ListPasses,
    Locate,
    Lower,
    OfCase,
    Pass,
    ReadProgram,
    Request,
    Rest,
    RoundTrip,
    RunScript,
)
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import START, STOP, private_bytes, resident_bytes
from opsuite.protocol.target import Target, code_of
from opsuite.results import symptoms
from opsuite.results.outcome import OUT_OF_MEMORY, OUT_OF_TIME, OVER_BUDGET, Outcome, Trace
from opsuite.workers import scripts
from opsuite.workers.process import Process, device_flags
from opsuite.workers.stopwatch import Stopwatch
from opsuite.workers.worker import Cancelled, Worker

_START_SECONDS = 120.0
_POLL_SECONDS = 0.1
_RETRY_SECONDS = (1.0, 2.0, 4.0)
_CHECKING_SECONDS = 3600.0
# A large case that does fewer multiplications or elements a second than these is taken to hang.
_CPU_RATE = 1e8
_ACCELERATOR_RATE = 5e9
_ELEMENT_RATE = 1e7
# A child is renewed before compiled code piles up.
_MAX_CASES = 1000
_MAX_GROWTH = 400e6
# An error on the device poisons its process. Autotuning runs kernels, so one may come while compiling too.
_STICKY = r"(?i)CUDA_ERROR|HIP_?ERROR|EXECUTION_FAILED|illegal|misaligned|launch fail"


@dataclasses.dataclass
class _Child:
    flags: str
    """The `XLA_FLAGS` that it started with, beyond those of the user."""
    pid: int = 0
    code: Target | None = None
    """What it has loaded."""
    changes_jax: bool = False
    served: int = 0
    base_memory: int = 0


@dataclasses.dataclass
class _Wait:
    """How the wait for one answer went."""

    message: Reply | BadInput | NotStarted | Died | None = None
    stage: Stage = Stage("preparing")
    """The last one that was not opsuite's own work."""
    in_own_work: bool = False
    gave_up: Outcome | None = None


class LocalWorker(Worker):
    """One supervised child, replaced whenever it dies, hangs, may be poisoned or does not suit a request."""

    def __init__(self, settings: Settings, lane: int = 0, start: bool = True):
        """With `start`, JAX is imported in the background right away."""
        super().__init__(settings)
        self._lane = lane
        self._process = Process(settings, lane) if start else None
        self._child: _Child | None = None
        self._has_started = False
        self._refused_flags: set[str] = set()
        self._recent: collections.deque[float] = collections.deque(maxlen=50)

    @property
    def pid(self) -> int:
        """Of the present child, or 0."""
        return self._child.pid if self._child else 0

    def ask(self, request: Request[Any]) -> Any:
        if self.cancelled.is_set():
            raise Cancelled
        match request:
            case Rest():
                return self._renew()
            case RunScript():
                if self.settings.is_exclusive:
                    self._renew()
                return scripts.run(request, self.settings, self.cancelled)
            case Check():
                return self._check(request)
            case ListPasses():
                return self._passes(request)
            case Locate():
                with tempfile.TemporaryDirectory() as folder:
                    # A constant that a dump leaves out would be parsed as zeros.
                    options: CompilerOptions = {**dump_options(folder), "xla_dump_large_constants": True}
                    return self._exchange(dataclasses.replace(request, options=options), request.limit or math.inf)
            case Lower():
                return self._exchange(request, self.settings.timeout or self._timeout(request))
        return self._exchange(request, _START_SECONDS)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None
        self._child = None

    def _check(self, request: Check) -> Outcome:
        # XLA lists no candidates for an operation that it has tuned before.
        if self._child and self._child.served and (request.fresh or request.case.context.compiler.lists_candidates):
            self._renew()
        outcome = self._exchange(request, self.settings.timeout or request.patience * self._timeout(request))
        if _is_sampled(request):
            self._renew()  # A device's allocator keeps what it has once taken, and other workers need it.
            if outcome.verdict == "crash" and outcome.trace.max_memory:
                return Outcome("skipped", "it needs more than --max-memory", seconds=outcome.seconds)
            return outcome
        if outcome.passed:
            self._recent.append(outcome.seconds)
        if outcome.symptom == OUT_OF_MEMORY or (outcome.verdict == "error" and self._is_poisoned(outcome, request)):
            self._renew()
        return outcome

    def _is_poisoned(self, error: Outcome, request: Check) -> bool:
        if re.search(_STICKY, error.trace.log):
            return True
        if error.stage != "running":
            return False
        if self.settings.kind != "gpu":
            return True
        # A GPU takes seconds to start again. Most of its errors are a library's refusals, after which it still works.
        return not self._exchange(RoundTrip("float32", target=request.target), _START_SECONDS)

    def _passes(self, request: ListPasses) -> tuple[Pass, ...]:
        with tempfile.TemporaryDirectory() as folder:
            options = dump_options(folder, request.every)
            self._check(Check(request.case, target=request.target, limit=request.limit, options=options))
            return tuple(Pass(each.after, each.before) for each in dumped_passes(Path(folder)))

    def _timeout(self, request: OfCase[Any]) -> float:
        usual = statistics.median(self._recent) if self._recent else 0.3
        # Accelerators autotune, and a large case takes its time on any device.
        floor = 15.0 if self.settings.backend == "cpu" else 90.0
        plan = request.case.plan
        is_cpu = self.settings.backend == "cpu"
        if _is_sampled(request) and not (is_cpu and request.target):  # On a CPU, a kernel is often interpreted.
            rate = _CPU_RATE if is_cpu else _ACCELERATOR_RATE
            for_size = plan.work / rate + sum(node.type.size for node in plan.reference.nodes) / _ELEMENT_RATE
        else:
            for_size = plan.work / 2e6
        return max(floor, 100 * usual) + for_size + plan.forward.foldable_work / 2e4

    def _exchange(self, request: Request[Any], timeout: float) -> Any:
        """With a child that suits the request. `timeout` is for each stage of the backend."""
        flags = self._flags(request)
        if self._child and not self._suits(self._child, request, flags):
            self._renew()
        if flags in self._refused_flags or not (self._child or self._start_with(flags)):
            assert isinstance(request, OfCase)
            return request.unanswered(Outcome.without_setting(request.case.context.compiler_setting))
        assert self._child and self._process
        child = self._child
        if (code := code_of(request.target)) and not child.code:
            child.code = code
            self._load(child)
        if isinstance(request, OfCase):
            child.served += 1
        start = time.monotonic()
        self._process.send(request)
        wait = self._wait(request, timeout)
        if isinstance(wait.message, Reply):
            return records.decode(request.answer, wait.message.value, "the answer")
        if isinstance(wait.message, BadInput):
            raise InputError(wait.message.text)
        log = self._process.log()
        self._end(wait.message)
        end = self._outcome_of(wait, timeout, log)
        return request.unanswered(dataclasses.replace(end, seconds=time.monotonic() - start))

    def _flags(self, request: Request[Any]) -> str:
        if not isinstance(request, OfCase):
            return self._child.flags if self._child else ""
        devices = max(devices_needed(request.case.plan), request.devices if isinstance(request, Check) else 0)
        return f"{request.case.context.compiler.flags} {device_flags(self.settings, devices)}".strip()

    def _suits(self, child: _Child, request: Request[Any], flags: str) -> bool:
        if flags != child.flags and flags not in self._refused_flags:
            return False
        code = code_of(request.target)
        if child.code and code != child.code and (code or child.changes_jax):
            return False
        if request.target and request.target.whole:  # It has been read, and its values may be large.
            return True
        memory = private_bytes(child.pid)
        if child.served <= 5:
            child.base_memory = memory
        return child.served < _MAX_CASES and memory - child.base_memory <= _MAX_GROWTH

    def _start_with(self, flags: str) -> bool:
        """False where XLA does not know the flags, on which it aborts."""
        try:
            self._start(flags)
        except CannotRun:
            if not flags:
                raise
            self._start("")  # It raises if the backend itself is out.
            self._refused_flags.add(flags)
            return False
        return True

    def _start(self, flags: str) -> None:
        for pause in (*_RETRY_SECONDS, None):
            self._process = self._process or Process(self.settings, self._lane)
            self._process.command(START + f"{flags}\n".encode())
            self._child = _Child(flags)
            message = self._wait(None, _START_SECONDS).message
            if isinstance(message, Reply):
                self._has_started = True
                return
            last_words = self._process.last_words()
            self._end(message)
            hopeless = False
            if isinstance(message, Died):
                hopeless = message.supervisor and not self._has_started
                text = f"the worker could not start: {last_words}"
            elif isinstance(message, NotStarted):
                hopeless = message.cause == "absent"
                text = message.text
            else:
                text = f"the device did not answer in {_START_SECONDS:.0f} s"
            if hopeless or pause is None:
                raise CannotRun(text)
            self.cancelled.wait(pause)

    def _load(self, child: _Child) -> None:
        """Apart from any case, so that no case is blamed for what the import does."""
        assert self._process and child.code
        request = Describe(target=child.code)
        self._process.send(request)
        message = self._wait(request, _START_SECONDS).message
        if isinstance(message, Reply):
            child.changes_jax = records.decode(request.answer, message.value, "the answer").traits.changes_jax
            return
        died = f"the target {child.code.shown} ended or hung the process on import: {self._process.last_words()}"
        self._end(message)
        raise InputError(message.text if isinstance(message, BadInput) else died)

    def _wait(self, request: Request[Any] | None, timeout: float) -> _Wait:
        """Until the child answers or dies, a stage takes `timeout`, or the request passes a limit of its own."""
        assert self._process and self._child
        wait = _Wait(in_own_work=isinstance(request, OfCase | ReadProgram))
        watch = Stopwatch(self._child.pid)
        start = time.monotonic()
        next_weighing = start
        while watch.seconds() < (_CHECKING_SECONDS if wait.in_own_work else timeout):
            if self.cancelled.is_set():
                raise Cancelled
            if isinstance(request, OfCase) and request.limit and time.monotonic() - start > request.limit:
                return dataclasses.replace(wait, gave_up=OUT_OF_TIME)
            if isinstance(request, Check) and request.memory and time.monotonic() >= next_weighing:
                next_weighing = time.monotonic() + _POLL_SECONDS
                if resident_bytes(self._child.pid) > request.memory:
                    return dataclasses.replace(wait, gave_up=OVER_BUDGET)
            message = self._process.receive(_POLL_SECONDS)
            if isinstance(message, Forked):
                self._child.pid = message.pid
            elif isinstance(message, Stage):
                self.stage = message
                wait.in_own_work = message.name == CHECKING
                if not wait.in_own_work:
                    wait.stage = message
                watch = Stopwatch(self._child.pid)
            elif message:
                self.stage = Stage("")
                return dataclasses.replace(wait, message=message)
        return wait

    def _outcome_of(self, wait: _Wait, timeout: float, log: str) -> Outcome:
        """Of a request that got no answer."""
        stage = wait.stage.name
        if wait.gave_up:
            return wait.gave_up
        if stage == MAKING_DATA:
            return Outcome("skipped", "the worker died or hung while the device made the data")
        if not isinstance(died := wait.message, Died):
            if wait.in_own_work:
                return Outcome("skipped", f"the reference took more than {_CHECKING_SECONDS:.0f} s")
            summary = f"no answer after {timeout:.3g} s of {stage}"
            outcome = Outcome("hang", summary, f"hang while {stage}", False, stage, Trace(timeout=timeout))
        elif died.reason and wait.in_own_work:
            return Outcome("skipped", "the reference needs more than --max-memory")
        else:
            outcome = symptoms.of_death(died.status, died.reason, log, stage)
            if died.reason:
                trace = dataclasses.replace(outcome.trace, max_memory=self.settings.memory_limit)
                outcome = dataclasses.replace(outcome, trace=trace)
        return dataclasses.replace(outcome, data=records.decode(StoredFill | None, wait.stage.data, "the data"))

    def _end(self, message: BadInput | NotStarted | Died | None) -> None:
        """Makes sure that the child is gone, given its last message."""
        if not isinstance(message, Died):
            self._renew()
        elif message.supervisor:
            self.close()
        self._child = None

    def _renew(self) -> None:
        """Ends the child, which frees the device. The next request starts a fresh one."""
        if self._child and self._process:
            self._process.command(STOP)
            while (message := self._process.receive(30)) and not isinstance(message, Died):
                pass
            if not isinstance(message, Died) or message.supervisor:
                self.close()
        self._child = None


def _is_sampled(request: OfCase[Any]) -> bool:
    return is_large(request.case) and not (request.target and request.target.whole)
