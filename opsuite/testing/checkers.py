"""The checkers of this process: one for each set of options, sharing a worker where they can."""

import argparse
import atexit
import dataclasses
import os
import threading
import time
from typing import Any

from opsuite import options
from opsuite.database.files import write_json
from opsuite.database.outputs import check_outputs
from opsuite.engine.counts import totals
from opsuite.engine.setup import settings_from
from opsuite.errors import InputError
from opsuite.program.records import Json, encode
from opsuite.report.terminal import bounds
from opsuite.testing import targets
from opsuite.testing.checker import Checker, say
from opsuite.testing.in_process import InProcess
from opsuite.testing.shared_pool import SharedPool
from opsuite.workers.worker import Worker

# A worker holds some 300 MB, so those used least recently are stopped until they are needed again.
_AWAKE = 3
_NOT_KEYWORDS = ("target", "workers", "json", "ray")

_lock = threading.RLock()
_started = time.monotonic()
_pools: dict[object, SharedPool] = {}
_awake: list[SharedPool] = []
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
    name = targets.importable_name(target)
    is_object = target is not None and name is None
    if is_object:
        # Only a name that ends so is taken for an object, which no script can import.
        name = targets.described(target) if in_process else targets.pickled(target)
    shared = parsed(overrides, **defaults)
    name = name or shared.target
    shared = dataclasses.replace(shared, target=None if name == "jax.lax" else name)
    settings = dataclasses.replace(settings_from(shared), workers=_lanes)
    place = shared.target and shared.target.endswith(".py") and os.path.abspath(shared.target)
    held = target if in_process and is_object else None
    key = settings, place, in_process
    with _lock:
        if key not in _pools:
            lanes = (Worker(settings, lane, start=False) for lane in range(_lanes))
            _pools[key] = SharedPool([InProcess(settings, held)] if in_process else list(lanes))
        elif held is not None and isinstance(worker := _pools[key].workers[0], InProcess):
            worker.hold(held)
        _wake(_pools[key])
        full = key, shared, os.path.abspath(shared.db), os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR")
        if full not in _checkers:
            check_outputs(shared, {options.variable("json"): shared.json})
            _checkers[full] = Checker(shared, _pools[key])
        return _checkers[full]


def parsed(overrides: dict[str, Any], **defaults: Any) -> options.SharedOptions:
    """Keywords get the checks that flags get."""
    parser, argv, switches = options.Parser(prog="opsuite test", allow_abbrev=False), [], {}
    options.add_arguments(parser)
    known = [name.replace("-", "_") for name in options.OPTIONS if name not in _NOT_KEYWORDS]
    for key, value in overrides.items():
        if key not in known:
            raise InputError(f"unknown option {key!r}; choose from {', '.join(known)}")
        if "metavar" not in options.OPTIONS[name := key.replace("_", "-")]:
            switches[key] = value if value is None else bool(value)
        elif value is not None:
            argv += [f"--{name}={item}" for item in (value if isinstance(value, list | tuple) else [value])]
    return options.complete(argparse.Namespace(**vars(parser.parse_args(argv)) | switches), **defaults)


def _wake(pool: SharedPool) -> None:
    if pool in _awake:
        _awake.remove(pool)
    for other in [o for o in _awake if o.settings.is_exclusive or pool.settings.is_exclusive] or _awake[: 1 - _AWAKE]:
        other.rest()
        _awake.remove(other)
    _awake.append(pool)


def all_checkers() -> list[Checker]:
    return list(_checkers.values())


def result() -> Json:
    """Everything checked so far, as `--json` writes it."""
    checkers = all_checkers()
    verdicts = (verdict for checker in checkers for verdict in checker.counts.verdicts.elements())
    return {
        **totals(verdicts, _started, checkers[0].ledger.environment if checkers else None),
        "findings": [finding for checker in checkers for finding in checker.findings()],
        "internal": [encode(bug) for checker in checkers for bug in checker.counts.internal.values()],
    }


@atexit.register
def close() -> None:
    """Ends the workers, and writes the result where `OPSUITE_JSON` asks for it."""
    with _lock:
        try:
            for checker in _checkers.values():
                for use in checker.expected.uses():
                    if use.others and not use.failures:
                        say(f"{checker.shared.xfail}:{use.line}: this rule matched no failure")
                if (share := checker.counts.bound_used) is not None:
                    passes = checker.counts.verdicts["pass"] + checker.counts.verdicts["inexact"]
                    lines = [
                        f"{passes} pass, {checker.counts.weak} of them weak",
                        *bounds(share, checker.counts.weak, passes),
                    ]
                    say(f"{checker.pool.settings.target_label}: {'; '.join(lines)}")
            if _checkers:
                write_json(os.environ.get(options.variable("json")), result())
        finally:
            for pool in _pools.values():
                pool.close()
            for held in (_pools, _awake, _checkers):
                held.clear()
