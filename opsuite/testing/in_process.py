"""A worker that is no process: cases run in the caller's own."""

from typing import Any

from opsuite.errors import CannotRun, InputError
from opsuite.program.records import Json
from opsuite.protocol.settings import Settings, kind_of
from opsuite.results.environment import Info
from opsuite.results.outcome import OUT_OF_TIME
from opsuite.subjects.target import Target, as_module, load
from opsuite.workers.worker import Cancelled, Worker, answer_in


class InProcess(Worker):
    """`target` is the object itself, or None where the settings name it.

    JAX is imported only once one is made: a test that uses real workers has no need of it.
    """

    def __init__(self, settings: Settings, target: Any):
        import jax

        if settings.python or settings.fast_compile:
            raise InputError("in_process excludes python, jax and fast_compile")
        if not settings.lower_only and kind_of(jax.default_backend()) != settings.kind:
            raise CannotRun(f"this process runs JAX on {jax.default_backend()}, and not on {settings.backend}")
        super().__init__(settings, start=False)
        self.hold(target)

    def hold(self, target: Any) -> None:
        """Runs this object from now on."""
        from opsuite.device.server import Server

        name = self.settings.target
        loaded = (
            Target(as_module(target), str(self.settings.target_label)) if target is not None else name and load(name)
        )
        self._server = Server(self.settings, loaded or None)

    def info(self) -> Info:
        return self._server.info

    def _start(self) -> None:
        raise CannotRun("this process has started XLA already")

    def _ask(self, request: Json, timeout: float, limit: float | None = None) -> Any:
        if self._cancelled.is_set():
            raise Cancelled
        # Experiments with the compiler often abort. They get no time here, and are left to `opsuite explain`.
        return OUT_OF_TIME if "options" in request else answer_in(self._server.answer(request))
