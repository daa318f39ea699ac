"""The process that holds the backend. It answers requests, one JSON line each, until it is killed."""

import json
import traceback

from opsuite.device import backend
from opsuite.device.server import Server
from opsuite.errors import CannotRun, InputError
from opsuite.program import records
from opsuite.protocol.messages import NotStarted, Reply, Stage, send
from opsuite.protocol.settings import Settings
from opsuite.subjects import target


def serve(settings: Settings, lane: int, requests: int, replies: int) -> None:
    try:
        backend.start(settings, lane)
    except CannotRun as error:
        return send(replies, NotStarted("busy" if isinstance(error, backend.Busy) else "absent", str(error)))
    send(replies, Stage("loading the target"))
    try:
        loaded = target.load(settings.target) if settings.target else None
    except BaseException as error:
        return send(replies, NotStarted("target", _import_failure(settings.target, error)))
    server = Server(settings, loaded, lambda stage: send(replies, Stage(stage)))
    send(replies, Reply(records.encode(server.info)))
    with open(requests, closefd=False) as lines:
        for line in lines:
            send(replies, Reply(server.answer(json.loads(line))))
    return None


def _import_failure(name: str | None, error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[2:] if "<frozen" not in frame.filename]
    where = f"{frames[0].filename}:{frames[0].lineno}: " if frames else ""
    return f"the target {name} failed to import: {where}{type(error).__name__}: {error}"
