"""`opsuite fuzz`."""

import argparse
import dataclasses
import itertools
import math
import secrets
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cli import running
from opsuite.cli.selection import Filter, operators, sources_from
from opsuite.cli.stored import stored_findings
from opsuite.engine.filters import domain_from
from opsuite.engine.setup import settings_from
from opsuite.errors import InputError
from opsuite.options import SharedOptions
from opsuite.protocol.requests import ReadProgram
from opsuite.protocol.target import Target
from opsuite.sources.programs import programs_in
from opsuite.sources.search import Search
from opsuite.sources.whole import parts_of
from opsuite.workers.pool import WorkerPool

_DEFAULT_SECONDS = 60.0
_MAX_ORIGINS = 20_000


def fuzz(args: argparse.Namespace, shared: SharedOptions) -> int:
    if args.whole and not args.around:
        raise InputError("fuzz takes --whole only with --around PROGRAM")
    search = Search(
        seed=secrets.randbelow(10**9) if args.seed is None else args.seed,
        wanted=dataclasses.replace(domain_from(shared), ops=operators(args)),
        seconds=args.time or (math.inf if args.cases else _DEFAULT_SECONDS),
        cases=args.cases,
        origins=_origins(args, shared) if args.around else (),
        settings=args.compiler_setting or (),
        shard=args.shard,
    )
    return running.finish(running.run(search, shared, record=args.record), shared)


def _origins(args: argparse.Namespace, shared: SharedOptions) -> list[Case]:
    """What `--around` names: programs, findings, files of cases or datasets."""
    found, others = stored_findings(shared, args.around)
    programs = [name for name in others if args.whole or name.endswith(".py")]
    sources = [name for name in others if name not in programs]
    read = sources_from(args, shared, sources) if sources else ()
    cases = itertools.chain((finding.case for finding in found), _parts(programs, shared), read)
    origins = list(itertools.islice(Filter(args, shared)(cases), _MAX_ORIGINS))
    if not origins:
        raise InputError("the filters leave no case of --around")
    return origins


def _parts(names: list[str], shared: SharedOptions) -> Iterator[Case]:
    if not names:
        return
    with WorkerPool(dataclasses.replace(settings_from(shared), workers=1)) as pool:
        for name in programs_in(names):
            yield from parts_of(pool.ask(ReadProgram(target=Target.program(name))))
