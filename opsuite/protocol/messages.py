"""What a worker's processes tell the parent, one JSON line each."""

import dataclasses
import json
import os
from typing import Any, Literal

CHECKING = "checking"
"""The stage of opsuite's own work, between those of the backend."""
EXPOSING = "exposing values"
"""The stage in which a program runs with its intermediate values as results. A failure there is not the program's."""
MAKING_DATA = "making data"
"""The stage in which the device makes the inputs of a large case. A failure there is not the case's."""


@dataclasses.dataclass(frozen=True)
class Forked:
    pid: int


@dataclasses.dataclass(frozen=True)
class Stage:
    """What the child does now. Each stage of the backend has a timeout of its own."""

    name: str
    data: Any = None
    """The `StoredFill` that it runs on, as JSON."""
    doing: str = ""
    """For the progress line."""
    seconds_left: float | None = None


@dataclasses.dataclass(frozen=True)
class Reply:
    value: Any


@dataclasses.dataclass(frozen=True)
class BadInput:
    text: str


@dataclasses.dataclass(frozen=True)
class NotStarted:
    cause: Literal["busy", "absent"]
    text: str


@dataclasses.dataclass(frozen=True)
class Died:
    status: int
    reason: str | None = None
    """Why the supervisor killed it."""
    supervisor: bool = False
    """Whether it is the supervisor that is gone."""


Message = Forked | Stage | Reply | BadInput | NotStarted | Died
_KINDS = {kind.__name__: kind for kind in (Forked, Stage, Reply, BadInput, NotStarted, Died)}


def send(pipe: int, message: Message) -> None:
    # The first newline ends whatever a dying predecessor left half written.
    data = f"\n{json.dumps([type(message).__name__, vars(message)])}\n".encode()
    while data:
        data = data[os.write(pipe, data) :]


def parsed(line: bytes | bytearray) -> Message | None:
    """None for an empty or a torn line."""
    try:
        kind, fields = json.loads(line)
        return _KINDS[kind](**fields)
    except (ValueError, TypeError, KeyError):
        return None
