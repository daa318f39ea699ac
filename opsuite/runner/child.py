"""The process that holds the backend. It answers requests, one JSON line each, until it is killed."""

import dataclasses
import json
import os
import traceback
from typing import Any

from opsuite.cases.case import Case
from opsuite.errors import CannotRun, InputError
from opsuite.runner import backend, target
from opsuite.runner.judge import Judge, round_trips
from opsuite.runner.settings import Settings


def send(replies: int, **message: Any) -> None:
    # The first newline ends whatever a dying predecessor left half written.
    data = f"\n{json.dumps(message)}\n".encode()
    while data:
        data = data[os.write(replies, data) :]


def serve(settings: Settings, lane: int, requests: int, replies: int) -> None:
    try:
        backend.start(settings, lane)
    except CannotRun as error:
        return send(replies, failed="busy" if isinstance(error, backend.Busy) else "absent", message=str(error))
    send(replies, stage="loading the target")
    try:
        loaded = target.load(settings.target) if settings.target else None
    except BaseException as error:
        return send(replies, failed="target", message=_import_failure(settings.target, error))
    judge = Judge(settings, loaded, lambda stage: send(replies, stage=stage))
    plain = Judge(settings, None, lambda stage: send(replies, stage=stage))
    send(
        replies,
        reply={
            "environment": backend.environment(settings),
            "provided": loaded.provided if loaded else [],
            "domain": dataclasses.asdict(loaded.domain) if loaded else {},
        },
    )
    with open(requests, closefd=False) as lines:
        for line in lines:
            request = json.loads(line)
            send(replies, reply=_answer(plain if request.get("plain") else judge, request))
    return None


def _answer(judge: Judge, request: dict[str, Any]) -> Any:
    if "dtype" in request:
        return round_trips(request["dtype"])
    case = Case.from_json(request["case"])
    if request.get("stablehlo"):
        try:
            return judge.stablehlo(case)
        except Exception:  # The fault itself may be that it cannot be lowered.
            return None
    return vars(judge.judge(case, request.get("options"), request.get("interpret", False)))


def _import_failure(name: str | None, error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[2:] if "<frozen" not in frame.filename]
    where = f"{frames[0].filename}:{frames[0].lineno}: " if frames else ""
    return f"the target {name} failed to import: {where}{type(error).__name__}: {error}"
