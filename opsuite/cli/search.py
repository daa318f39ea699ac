"""`opsuite fuzz` and `opsuite run`, which differ only in where their cases come from."""

import argparse
import dataclasses
import itertools
import secrets
import time
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cli.running import Running
from opsuite.cli.selection import Filter, in_shard, operators, sources_from
from opsuite.cli.stored import stored_findings
from opsuite.cli.whole import origins_of, run_whole
from opsuite.engine.filters import domain_from
from opsuite.engine.setup import pool_from
from opsuite.errors import CannotRun, InputError
from opsuite.expected import baseline
from opsuite.options import SharedOptions
from opsuite.search.steering import Steering

_DEFAULT_SECONDS = 60.0
_MAX_ORIGINS = 20_000


def fuzz(args: argparse.Namespace, shared: SharedOptions) -> int:
    if args.whole and not args.around:
        raise InputError("fuzz takes --whole only with --around PROGRAM")
    started, wanted = time.monotonic(), dataclasses.replace(domain_from(shared), ops=operators(args))
    seed = secrets.randbelow(10**9) if args.seed is None else args.seed
    origins = _origins(args, shared) if args.around else []
    if args.around and not origins:
        raise InputError("the filters leave no case of --around")
    with Running(shared, pool_from(shared), record=args.record) as current:
        from opsuite.search.candidates import Drawing
        from opsuite.search.search import memory_budget, searched
        from opsuite.strategies.bounds import Bounds

        domain = _usable(wanted & current.pool.domain, current)
        limits = {"max_elements": current.pool.settings.max_elements, "max_work": current.pool.settings.max_work}
        bounds = Bounds(**{name: min(limit, getattr(Bounds, name)) for name, limit in limits.items()})
        drawing = Drawing(domain, seed, bounds, origins)
        seconds = args.time or (None if args.cases else _DEFAULT_SECONDS)
        total = args.cases and args.cases // (args.shard[1] if args.shard else 1)
        steering = None if args.cases else Steering()
        cases = itertools.islice(searched(current.pool, drawing, steering, args.compiler_setting or ()), args.cases)
        budget = memory_budget(current.pool.settings)
        session = current.session(started, in_shard(cases, args.shard), total, seconds, steering, budget)
    return current.finish(dataclasses.replace(session.summary(None if origins else domain), seed=seed), [], {})


def _origins(args: argparse.Namespace, shared: SharedOptions) -> list[Case]:
    """What `--around` names: programs, findings, files of cases or datasets."""
    found, others = stored_findings(shared, args.around)
    programs = [name for name in others if args.whole or name.endswith(".py")]
    sources = [name for name in others if name not in programs]
    read = sources_from(args, shared, sources) if sources else ()
    cases = itertools.chain((x.case for x in found), origins_of(programs, shared) if programs else (), read)
    return list(itertools.islice(Filter(args, shared)(cases), _MAX_ORIGINS))


def run(args: argparse.Namespace, shared: SharedOptions) -> int:
    if bool(args.sources) == bool(args.baseline):
        raise InputError("give either a SOURCE or --baseline FILE; `opsuite list` shows the datasets")
    if args.whole:
        return run_whole(args, shared)
    started, wanted = time.monotonic(), Filter(args, shared)
    recorded = baseline.Baseline(Path(args.baseline)) if args.baseline else None
    sources = None if recorded else sources_from(args, shared, args.sources)
    cases = in_shard(wanted(recorded.verdicts if recorded else sources or ()), args.shard)
    # A bad file is refused before a backend starts, unless it is too long to hold.
    held = list(itertools.islice(cases, _MAX_ORIGINS))
    total = len(held) if len(held) < _MAX_ORIGINS else None
    with Running(shared, pool_from(shared), recorded, record=args.record) as current:
        session = current.session(started, itertools.chain(held, cases), total)
    # Of a source too long to hold, the rest is not even read.
    not_reached = max(len(held), session.started_cases) - session.counts.cases
    summary = dataclasses.replace(session.summary(None), not_reached=not_reached)
    notes = [*(sources.summary() if sources else []), *wanted.summary()]
    status = current.finish(summary, notes, {"sources": sources.to_json()} if sources else {})
    if session.interrupted and not status:
        raise CannotRun("interrupted before every case had run")
    return status


def _usable(domain: Domain, current: Running) -> Domain:
    """Without the dtypes that cannot even be sent to the device and back."""
    names = list(dict.fromkeys([*domain.dtypes, *domain.results]))
    works = current.pool.submit(lambda worker: [name for name in names if worker.round_trips(name)]).result()
    if lost := [name for name in names if name not in works]:
        current.progress.say(f"Not drawn, because they cannot be sent to the device and back: {', '.join(lost)}")
    domain &= Domain(dtypes=works)
    if not domain.ops or not domain.dtypes:
        missing = "dtype" if domain.ops else "operator"
        raise (CannotRun if lost else InputError)(
            f"no {missing} is left that the filters, the target and the backend all take"
        )
    return domain
