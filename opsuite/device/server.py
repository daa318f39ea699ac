"""Answers what a `Worker` asks, in the process that holds the backend."""

import dataclasses
from collections.abc import Callable
from typing import Any

from opsuite.cases.case import Case
from opsuite.device import backend
from opsuite.device.judge import Judge, round_trips
from opsuite.errors import CaseError, InputError
from opsuite.program import records
from opsuite.protocol.requests import Request
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.subjects.target import Target
from opsuite.subjects.user_program import UserProgram


class Server:
    def __init__(self, settings: Settings, target: Target | None, on_stage: Callable[[str], None] = lambda _: None):
        self.info, self._target = backend.info(settings, target), target
        self._judge, self._without_target = Judge(settings, target, on_stage), Judge(settings, None, on_stage)
        self._read: str | None = None

    def answer(self, message: records.Json) -> Any:
        if "dtype" in message:
            return round_trips(message["dtype"])
        try:
            if "outline" in message:
                return records.encode(self._program(message["outline"]).outline())
            if "program" in message:
                self._program(message["program"])
            request = records.decode(Request, message, "request")
            if request.case.geometry.operator.is_users:
                if isinstance(bound := self._bound(request), Outcome):
                    return bound.to_json() if request.job == "judge" else {}
                request = dataclasses.replace(request, case=bound, measure=True)
        except InputError as error:
            return {"bad input": str(error)}
        if request.job == "bind":
            return request.case.to_json()
        judge = self._without_target if request.without_target else self._judge
        if request.job == "judge":
            return judge.judge(request.case, request).to_json()
        return records.encode(
            judge.modules(request.case, request.fill) if request.job == "modules" else judge.pinpoint(request)
        )

    def _bound(self, request: Request) -> Case | Outcome:
        if request.without_target or not (self._target and self._target.kernel):
            return Outcome("skipped", "a kernel's case needs that kernel's file as the target")
        try:
            return self._target.kernel.bound(request.case)
        except CaseError as error:
            return Outcome("unsupported", str(error))

    def _program(self, name: str) -> UserProgram:
        if name != self._read or not self._judge.program:
            self._judge.program = None  # It may be large.
            defined = self._target.module if self._target else None
            if defined and not (self._target and self._target.is_program):
                raise InputError(f"{name} must define `function` and `args`")
            self._judge.program, self._read = UserProgram(name, defined), name
        return self._judge.program
