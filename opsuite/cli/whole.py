"""`opsuite run --whole`."""

import argparse
import dataclasses
import time
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cli.running import Running
from opsuite.cli.selection import operators
from opsuite.engine.filters import domain_from
from opsuite.engine.programs import Programs, limits_for, programs_in
from opsuite.engine.setup import settings_from
from opsuite.engine.whole import parts_of, unchecked_in
from opsuite.errors import CannotRun, InputError
from opsuite.options import SharedOptions
from opsuite.report import terminal
from opsuite.report.programs import lines_of
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker


def pool_for_programs(args: argparse.Namespace, shared: SharedOptions) -> Pool:
    for flag in ("target", "ray", "lower_only", "baseline", "xfail"):
        if getattr(args if flag == "baseline" else shared, flag):
            raise InputError(f"--whole runs each program as it stands, here, and takes no --{flag.replace('_', '-')}")
    return Pool(limits_for(settings_from(shared), shared.max_elements, shared.max_work))


def run_whole(args: argparse.Namespace, shared: SharedOptions) -> int:
    started, names = time.monotonic(), programs_in(args.sources)
    names = names[args.shard[0] :: args.shard[1]] if args.shard else names
    domain = dataclasses.replace(domain_from(shared), ops=operators(args))
    with Running(shared, pool_for_programs(args, shared), record=args.record) as running:
        programs = Programs(
            running.pool, running.ledger, shared.shrink_time, running.announce, running.on_verdict, domain
        )

        def status() -> str:
            done = programs.counts.cases + len(programs.unread)
            left = terminal.remaining(started, done, len(names))
            return f"{done} of {terminal.plural(len(names), 'program')}{left}: {programs.doing}"

        running.watch(status, programs.interrupt)
        try:
            programs.run(names)
            if programs.unread:
                raise InputError("\n".join(map(str, programs.unread)))
        except (CannotRun, InputError) as error:
            if not programs.counts.cases:
                raise
            running.stopped_by = error
    summary = programs.counts.summary(running.ledger.environment, programs.seconds, None, programs.interrupted)
    summary = dataclasses.replace(summary, not_reached=len(names) - summary.cases)
    status_ = running.finish(summary, lines_of(programs.coverages), unchecked_in(programs.coverages))
    if programs.interrupted and not status_:
        raise CannotRun("interrupted before every program had run")
    return status_


def origins_of(names: list[str], shared: SharedOptions) -> Iterator[Case]:
    """For `fuzz --around`: each program as steps if it is short, and its windows."""
    for name in programs_in(names):
        target = name if name.endswith(".py") else None
        with Worker(dataclasses.replace(settings_from(shared), target=target)) as worker:
            yield from parts_of(worker.outline(name))
