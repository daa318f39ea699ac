"""The checkers of this process: one for each set of options, sharing a worker where they can."""

import argparse
import atexit
import collections
import dataclasses
import os
import threading
import time
from typing import Any

from opsuite import options
from opsuite.database.files import write_json
from opsuite.database.outputs import check_outputs
from opsuite.engine.setup import settings_from
from opsuite.errors import InputError
from opsuite.program.records import Json, as_list, encoded
from opsuite.protocol.settings import Settings
from opsuite.report.summary import counts, expectations
from opsuite.testing import targets
from opsuite.testing.checker import Checker, say
from opsuite.workers.local import LocalWorker
from opsuite.workers.pool import WorkerPool

# A worker holds some 300 MB, so those used least recently are stopped until they are needed again.
_AWAKE = 3
_NOT_KEYWORDS = ("target", "reference", "workers", "json", "ray")

_lock = threading.RLock()
_started = time.monotonic()
_pools: dict[object, WorkerPool] = {}
_awake: list[WorkerPool] = []
_checkers: dict[object, Checker] = {}
_lanes = 1


def use_every_lane() -> int:
    """For a runner that runs tests side by side. Returns how many workers they get; otherwise there is one."""
    global _lanes
    _lanes = settings_from(options.complete()).lanes
    return _lanes


def checker_for(target: Any = None, in_process: bool = False, **overrides: Any) -> Checker:
    defaults = {}
    if in_process:
        import jax

        defaults["backend"] = jax.default_backend()
    shared = parsed(overrides, **defaults)
    name = shared.target if target is None else targets.importable_name(target)
    shared = dataclasses.replace(shared, target=None if name == "jax.lax" else name)
    settings = dataclasses.replace(settings_from(shared), workers=_lanes)
    if target is not None and name is None:
        made = targets.described(target) if in_process else targets.pickled(target)
        settings = dataclasses.replace(settings, target=made)
    place = os.path.abspath(settings.target.name) if settings.target and settings.target.is_path else None
    key = settings, place, in_process
    with _lock:
        if in_process:
            _pools[key] = _here(_pools.get(key), settings, target)
        elif key not in _pools:
            _pools[key] = WorkerPool(settings, [LocalWorker(settings, lane, start=False) for lane in range(_lanes)])
        _wake(_pools[key])
        full = key, shared, os.path.abspath(shared.db), os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR")
        if full not in _checkers:
            check_outputs(shared, {options.variable("json"): shared.json})
            _checkers[full] = Checker(shared, _pools[key])
        return _checkers[full]


def _here(pool: WorkerPool | None, settings: Settings, target: Any) -> WorkerPool:
    """One whose worker is this process, and runs the very object that the test holds now."""
    from opsuite.workers.in_process import InProcess  # A test that uses real workers has no need of JAX.

    pool = pool or WorkerPool(settings, [InProcess(settings)])
    (worker,) = pool.workers
    assert isinstance(worker, InProcess)
    if settings.target and settings.target.is_object:
        worker.server.hold(settings.target, target)
    return pool


def parsed(overrides: dict[str, Any], **defaults: Any) -> options.SharedOptions:
    """Keywords get the checks that flags get."""
    parser = options.Parser(prog="opsuite test", allow_abbrev=False)
    argv = []
    switches = {}
    options.add_arguments(parser)
    known = [name.replace("-", "_") for name in options.OPTIONS if name not in _NOT_KEYWORDS]
    for key, value in overrides.items():
        if key not in known:
            raise InputError(f"unknown option {key!r}; choose from {', '.join(known)}")
        if "metavar" not in options.OPTIONS[name := key.replace("_", "-")]:
            switches[key] = value if value is None else bool(value)
        elif value is not None:
            argv += [f"--{name}={item}" for item in as_list(value)]
    return options.complete(argparse.Namespace(**vars(parser.parse_args(argv)) | switches), **defaults)


def _wake(pool: WorkerPool) -> None:
    if pool in _awake:
        _awake.remove(pool)
    for other in [o for o in _awake if o.settings.is_exclusive or pool.settings.is_exclusive] or _awake[: 1 - _AWAKE]:
        other.rest()
        _awake.remove(other)
    _awake.append(pool)


def all_checkers() -> list[Checker]:
    return list(_checkers.values())


def totals() -> Json:
    """What `OPSUITE_JSON` gets."""
    summaries = [checker.summary() for checker in _checkers.values()]
    verdicts = sum((collections.Counter(summary.verdicts) for summary in summaries), collections.Counter[str]())
    return {
        "cases": verdicts.total(),
        "seconds": round(time.monotonic() - _started, 2),
        "verdicts": dict(verdicts),
        "weak": sum(summary.weak for summary in summaries),
        "environment": summaries[0].environment.to_json(),
        "findings": [seen.to_json() for summary in summaries for seen in summary.findings],
        "internal": [encoded(bug) for summary in summaries for bug in summary.internal],
    }


@atexit.register
def close() -> None:
    """Ends the workers, and writes the result where `OPSUITE_JSON` asks for it."""
    with _lock:
        try:
            for checker in _checkers.values():
                summary = checker.summary()
                for line in expectations(summary, checker.shared):
                    say(line)
                if summary.traits.declares_its_cases:
                    say(f"{summary.environment.target}: {'; '.join(counts(summary))}")
            if _checkers and (name := os.environ.get(options.variable("json"))):
                write_json(name, totals())
        finally:
            for pool in _pools.values():
                pool.close()
            for held in (_pools, _awake, _checkers):
                held.clear()
