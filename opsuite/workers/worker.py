"""What the rest of opsuite sees of a worker: one kind of call."""

import abc
import threading

from opsuite.protocol.messages import Stage
from opsuite.protocol.requests import A, Request
from opsuite.protocol.settings import Settings


class Cancelled(Exception):
    """The run is ending, and the request in flight has no answer."""


class Worker(abc.ABC):
    """For one thread at a time."""

    def __init__(self, settings: Settings):
        self.settings = settings
        self.cancelled = threading.Event()
        """Any thread may set it. While it is set, every request raises `Cancelled`."""
        self.stage = Stage("")
        """What it last said that it was doing."""

    @abc.abstractmethod
    def ask(self, request: Request[A]) -> A:
        """Raises `InputError` if the target is at fault, and `CannotRun` if the backend does not start."""

    def close(self) -> None:  # noqa: B027
        """Ends its processes. A later request may start them again."""
