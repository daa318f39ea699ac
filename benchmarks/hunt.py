"""One search for one planted fault, by opsuite or by the hand-written test."""

import argparse
import concurrent.futures
import dataclasses
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import catalogue, sessions
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within
from opsuite.engine.engine import Engine
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun
from opsuite.protocol.requests import Check
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.search.candidates import Drawing
from opsuite.search.stream import stream
from opsuite.sources.search import Search
from opsuite.workers.pool import WorkerPool
from opsuite.workers.process import environment_for

HAND_WRITTEN_OPS = ("conv", "dot", "expand")


IsPlanted = Callable[[WorkerPool, Case], bool]
"""Whether a case that fails does so by the planted fault. XLA's own faults show too."""


class _Lookout(Engine):
    """Ends the search at the first failure that is of the planted fault."""

    is_planted: IsPlanted
    limit: float

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.hits: list[dict] = []

    def verdict(self, request: Check) -> Outcome:
        outcome = super().verdict(request)
        seconds = self.seconds
        cases = self.counts.cases + 1
        if outcome.failed and seconds <= self.limit and self.is_planted(self.pool, request.case):
            self.hits.append({"cases": cases, "seconds": seconds, "case": request.case.to_json()})
            self.interrupt()
        return outcome


class _Unguided(Search):
    """Takes every case that it draws."""

    def items(self, engine: Engine) -> Iterator[Case]:
        return stream(Drawing(self.wanted & engine.pool.domain, self.seed), rivals=1)

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        return summary


def settings_for(name: str, args: argparse.Namespace) -> Settings:
    workers = args.workers or (1 if args.parallel > 1 else None)
    return sessions.with_target(dataclasses.replace(args.settings, workers=workers), catalogue.path(name))


def search(settings: Settings, source: Search, shrink_seconds: float, is_planted: IsPlanted) -> dict:
    """The clock starts before the workers do, and runs on while XLA's own faults are examined."""
    with sessions.engine_on(settings, shrink_seconds, kind=_Lookout) as engine:
        engine.is_planted = is_planted
        engine.limit = source.seconds
        summary = sessions.completed(engine, source)
    if engine.hits:
        return {"found": True, **engine.hits[0]}
    return {"found": False, "cases": summary.cases, "seconds": float(source.seconds)}


def by_opsuite(
    name: str, seed: int, args: argparse.Namespace, kind: type[Search] = Search, within: Domain | None = None
) -> dict:
    needs = catalogue.needs(name)

    def is_planted(pool: WorkerPool, case: Case) -> bool:
        """The target's own program may meet a fault of XLA that `jax.lax` does not."""
        return holds_within(needs, case) and not pool.run(case, target=None).failed

    source = kind(seed=seed, wanted=within or Domain(), seconds=args.time or 60)
    return search(settings_for(name, args), source, args.shrink_time, is_planted)


def unguided(name: str, seed: int, args: argparse.Namespace) -> dict:
    return by_opsuite(name, seed, args, _Unguided)


def by_hand(name: str, seed: int, args: argparse.Namespace) -> dict:
    """In one process, as such a test is run."""
    script = Path(__file__).with_name("hand_written.py")
    op = catalogue.needs(name).needs["op"]
    command = [sys.executable, "-P", script, catalogue.path(name), op, str(seed)]
    started = time.monotonic()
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
                name = futures[future][0]
                seconds = future.result()["seconds"]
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
