"""A worker that is no process: cases run in the caller's own."""

from typing import Any

import jax

from opsuite.device.server import Server
from opsuite.errors import CannotRun, InputError
from opsuite.protocol.requests import ListPasses, Locate, OfCase, Request, Rest, RunScript
from opsuite.protocol.settings import Settings, kind_of
from opsuite.results.outcome import OUT_OF_TIME
from opsuite.workers import scripts
from opsuite.workers.worker import Cancelled, Worker


class InProcess(Worker):
    def __init__(self, settings: Settings):
        if settings.python or settings.fast_compile:
            raise InputError("in_process excludes python, jax and fast_compile")
        if not settings.lower_only and kind_of(jax.default_backend()) != settings.kind:
            raise CannotRun(f"this process runs JAX on {jax.default_backend()}, and not on {settings.backend}")
        super().__init__(settings)
        self.server = Server(settings)

    def ask(self, request: Request[Any]) -> Any:
        if self.cancelled.is_set():
            raise Cancelled
        match request:
            case Rest():
                return None
            case RunScript():
                return scripts.run(request, self.settings, self.cancelled)
            # Experiments with the compiler often abort. They are left to `opsuite explain`.
            case ListPasses():
                return ()
            case OfCase() if request.options or isinstance(request, Locate):
                return request.unanswered(OUT_OF_TIME)
        return self.server.answer(request)
