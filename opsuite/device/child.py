"""The process that holds the backend. It answers requests, one JSON line each, until it is killed."""

import json

from opsuite.device import backend
from opsuite.device.server import Server
from opsuite.errors import CannotRun, InputError
from opsuite.program import records
from opsuite.protocol.messages import BadInput, NotStarted, Reply, send
from opsuite.protocol.requests import KINDS
from opsuite.protocol.settings import Settings


def serve(settings: Settings, lane: int, requests: int, replies: int) -> None:
    try:
        backend.start(settings, lane)
    except CannotRun as error:
        send(replies, NotStarted("busy" if isinstance(error, backend.Busy) else "absent", str(error)))
        return
    server = Server(settings, lambda stage: send(replies, stage))
    send(replies, Reply(None))
    with open(requests, closefd=False) as lines:
        for line in lines:
            kind, fields = json.loads(line)
            try:
                answer = server.answer(records.decode(KINDS[kind], fields, "the request"))
            except InputError as error:
                send(replies, BadInput(str(error)))
            else:
                send(replies, Reply(records.encoded(answer)))
