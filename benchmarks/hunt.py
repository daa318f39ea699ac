"""One search for one planted fault, by opsuite or by the hand-written test."""

import argparse
import concurrent.futures
import dataclasses
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import catalogue, sessions
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within
from opsuite.errors import CannotRun
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.search.stream import stream
from opsuite.workers.pool import Pool
from opsuite.workers.process import environment_for
from opsuite.workers.worker import Worker

HAND_WRITTEN_OPS = ("conv", "dot", "expand")


IsPlanted = Callable[[Worker, Case], bool]
"""Whether a case that fails does so by the planted fault. XLA's own faults show too."""


class _Lookout(Worker):
    def __init__(self, settings: Settings, lane: int, report: Callable[[Worker, Case], None]):
        super().__init__(settings, lane)
        self._report = report

    def run(self, case: Case, **request) -> Outcome:
        outcome = super().run(case, **request)
        if outcome.failed and "without_target" not in request:
            self._report(self, case)
        return outcome


def settings_for(name: str, args: argparse.Namespace) -> Settings:
    workers = args.workers or (1 if args.parallel > 1 else None)
    return dataclasses.replace(args.settings, target=catalogue.path(name), workers=workers)


def search(
    settings: Settings,
    seed: int,
    limit: float,
    shrink_seconds: float,
    is_planted: IsPlanted,
    within: Domain | None = None,
    guided: bool = True,
) -> dict:
    """The clock starts before the workers do, and stops while XLA's own faults are examined."""
    started, hits = time.monotonic(), []

    def report(worker: Worker, case: Case) -> None:
        hit = {"cases": session.counts.cases + 1, "seconds": session.seconds, "case": case.to_json()}
        if session.searching and session.seconds <= limit and is_planted(worker, case):
            hits.append(hit)
            session.interrupt()

    with Pool(settings, [_Lookout(settings, lane, report) for lane in range(settings.lanes)]) as pool:
        drawing = sessions.default_drawing(pool, seed, within)
        cases, steering = sessions.default_search(pool, drawing) if guided else (stream(drawing, rivals=1), None)
        with sessions.session_on(pool, shrink_seconds, started=started, steering=steering) as session:
            session.run(cases, limit)
    return {"found": bool(hits), **(hits[0] if hits else {"cases": session.counts.cases, "seconds": float(limit)})}


def by_opsuite(
    name: str, seed: int, args: argparse.Namespace, guided: bool = True, within: Domain | None = None
) -> dict:
    needs = catalogue.needs(name)

    def is_planted(worker: Worker, case: Case) -> bool:
        """The target's own program may meet a fault of XLA that `jax.lax` does not."""
        return holds_within(needs, case) and not worker.run(case, without_target=True).failed

    return search(settings_for(name, args), seed, args.time or 60, args.shrink_time, is_planted, within, guided)


def unguided(name: str, seed: int, args: argparse.Namespace) -> dict:
    return by_opsuite(name, seed, args, guided=False)


def by_hand(name: str, seed: int, args: argparse.Namespace) -> dict:
    """In one process, as such a test is run."""
    script, op = Path(__file__).with_name("hand_written.py"), catalogue.needs(name).needs["op"]
    command, started = [sys.executable, "-P", script, catalogue.path(name), op, str(seed)], time.monotonic()
    env = environment_for(args.settings) | ({"JAX_PLATFORMS": "cpu"} if args.backend == "cpu" else {})
    try:
        done = subprocess.run(command, capture_output=True, timeout=args.baseline_time, env=env)
    except subprocess.TimeoutExpired as timeout:
        return {"found": False, "cases": (timeout.stdout or b"").count(b"("), "seconds": args.baseline_time}
    if not done.stdout.endswith(b"("):
        raise CannotRun(f"the hand-written test ended outside the target: {done.stderr.decode()[-2000:]}")
    return {"found": True, "cases": done.stdout.count(b"("), "seconds": time.monotonic() - started}


def each(job: Callable[..., dict], keys: list[tuple], args: argparse.Namespace) -> list[dict]:
    """Calls `job(name, seed, ..., args)` for each key, `--parallel` at a time."""
    with sessions.fresh_processes(args.parallel) as processes:
        futures = {processes.submit(job, *key, args): key for key in keys}
        try:
            for done, future in enumerate(concurrent.futures.as_completed(futures), 1):
                name, seconds = futures[future][0], future.result()["seconds"]
                print(f"{job.__name__} {done}/{len(keys)}: {name} {seconds:.1f} s", file=sys.stderr, flush=True)
        finally:
            processes.shutdown(cancel_futures=True)
    return [{"name": key[0], "seed": key[1], **future.result()} for future, key in futures.items()]


def searches(args: argparse.Namespace) -> list[dict]:
    """Made once, for both sections that use them."""
    if "searches" not in args:
        args.searches = each(
            by_opsuite, [(name, seed) for name in catalogue.names(args.only) for seed in range(args.seeds)], args
        )
    return args.searches
