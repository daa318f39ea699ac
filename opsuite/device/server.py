"""Answers requests, in the process that holds the backend."""

import dataclasses
import importlib
import itertools
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opsuite.device import backend, reproducer
from opsuite.device.inspecting import ProgramJudge
from opsuite.device.judge import Judge
from opsuite.errors import InputError
from opsuite.protocol.messages import Stage
from opsuite.protocol.requests import (
    Check,
    Describe,
    EditModule,
    Locate,
    Lower,
    OfCase,
    ReadModule,
    ReadProgram,
    Request,
    RoundTrip,
    WriteScript,
)
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target, code_of
from opsuite.results.outcome import Outcome
from opsuite.subjects import loading, module_cases
from opsuite.subjects.base import Subject

_OPSUITE = str(Path(__file__).parents[1])
_IMPORTLIB = str(Path(importlib.__file__).parent)


class Server:
    def __init__(self, settings: Settings, on_stage: Callable[[Stage], None] = lambda _: None):
        self._settings = settings
        self._on_stage = on_stage
        self._namespaces: dict[Target | None, Any] = {None: None}
        self._subjects: dict[Target | None, Subject] = {None: Subject()}

    def hold(self, target: Target, namespace: Any) -> None:
        """Takes this object for the target from now on."""
        self._namespaces[target] = namespace
        self._subjects.pop(target, None)

    def answer(self, request: Request[Any]) -> Any:
        """Raises `InputError` where the target is at fault."""
        match request:
            case RoundTrip():
                return backend.round_trips(request.dtype)
            case Describe():
                return backend.info(self._settings, request.target, self.subject(request.target))
            case ReadProgram():
                return self.subject(request.target).outline()
            case ReadModule():
                return self.subject(request.target).as_module()
            case EditModule():
                return tuple(itertools.islice(module_cases.edited(request.case, request.start), request.count))
        assert isinstance(request, OfCase)
        subject = self.subject(request.target)
        bound = subject.bound(request.case)
        if isinstance(bound, Outcome):
            return request.unanswered(bound)
        options = {**bound.context.compiler.options, **request.options}
        device = subject.oracle_device(backend.oracle_device(self._settings.assume, options))
        kind = ProgramJudge if isinstance(request, Check) and request.values else Judge
        judge = kind(self._settings, subject, device, self._on_stage)
        match dataclasses.replace(request, case=bound):
            case Check() as check:
                return judge.judge(check)
            case Lower() as lower:
                return judge.modules(lower)
            case Locate() as locate:
                return judge.pinpoint(locate)
            case WriteScript() as wanted:
                environment = backend.info(self._settings, request.target, subject).environment
                return reproducer.script(wanted, subject, device, environment, self._settings)

    def subject(self, target: Target | None) -> Subject:
        if target and target not in self._subjects:
            # A program may be large, so only the latest is kept.
            self._subjects = {key: each for key, each in self._subjects.items() if not (key and key.whole)}
            code = code_of(target)
            try:
                if code and code not in self._namespaces:
                    self._namespaces[code] = loading.namespace_of(code)
                self._subjects[target] = loading.subject_of(target, self._namespaces[code])
                self._subjects[target].is_only_lowered = self._settings.lower_only
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise _import_failure(target, error) from None
        return self._subjects[target]


def _import_failure(target: Target, error: BaseException) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(("<frozen", _OPSUITE, _IMPORTLIB))]
    where = f"{own[0].filename}:{own[0].lineno}: " if own else ""
    return InputError(f"the target {target.shown} failed to import: {where}{type(error).__name__}: {error}")
