"""The commands that check what is given: `run`, `replay` and `catalogue`."""

import argparse
import dataclasses
from pathlib import Path

from opsuite.cli import running
from opsuite.cli.selection import Filter, operators, sources_from
from opsuite.database import catalogue
from opsuite.engine.filters import domain_from, in_shard
from opsuite.engine.setup import database_from, settings_from
from opsuite.engine.summary import Summary
from opsuite.errors import InputError
from opsuite.expected.baseline import Baseline
from opsuite.options import SharedOptions
from opsuite.protocol.target import Target
from opsuite.sources.cases import Cases, Given
from opsuite.sources.programs import Programs, programs_in
from opsuite.sources.stored import Entries, Findings
from opsuite.workers.programs import limits_for

# Fewer findings than this are not worth starting a second worker for.
_FEW_FINDINGS = 4


def run(args: argparse.Namespace, shared: SharedOptions) -> int:
    if args.whole and not args.sources:
        raise InputError("--whole needs a program")
    if not args.whole and bool(args.sources) == bool(args.baseline):
        raise InputError("give either a SOURCE or --baseline FILE; `opsuite list` shows the datasets")
    recorded = Baseline(Path(args.baseline)) if args.baseline else None
    summary = _of_programs(args, shared, recorded) if args.whole else _of_cases(args, shared, recorded)
    return running.finish(summary, shared)


def _of_cases(args: argparse.Namespace, shared: SharedOptions, recorded: Baseline | None) -> Summary:
    wanted = Filter(args, shared)
    if recorded:
        cases = Cases(map(Given, in_shard(wanted(recorded.verdicts), args.shard)))
        summary = running.run(cases, shared, None, recorded, args.record)
        return dataclasses.replace(summary, notes=tuple(wanted.summary()))
    sources = sources_from(args, shared, args.sources)
    cases = Cases(Given(case, sources.is_reading_a_file) for case in in_shard(wanted(sources), args.shard))
    summary = running.run(cases, shared, record=args.record)
    return dataclasses.replace(summary, notes=(*sources.summary(), *wanted.summary()), sources=sources.to_json())


def _of_programs(args: argparse.Namespace, shared: SharedOptions, recorded: Baseline | None) -> Summary:
    for flag in ("target", "lower_only"):
        if getattr(shared, flag):
            raise InputError(f"--whole runs each program as it stands, and takes no --{flag.replace('_', '-')}")
    names = programs_in(args.sources)
    left_out = recorded.names_beside(names) if recorded else []
    if args.shard:
        names = names[args.shard[0] :: args.shard[1]]
    programs = Programs(list(map(Target.program, names)), dataclasses.replace(domain_from(shared), ops=operators(args)))
    settings = limits_for(settings_from(shared), shared.max_elements, shared.max_work)
    summary = running.run(programs, shared, settings, recorded, args.record)
    return dataclasses.replace(summary, notes=tuple(f"in the baseline, and not run: {name}" for name in left_out))


def replay(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    findings = database.findings()
    if args.ids:
        findings = [catalogue.find(database, prefix, findings) for prefix in args.ids]
    if len(findings) < _FEW_FINDINGS:
        shared = dataclasses.replace(shared, workers=shared.workers or 1)
    return running.finish(running.run(Findings(findings, are_named=bool(args.ids)), shared), shared)


def run_catalogue(args: argparse.Namespace, shared: SharedOptions) -> int:
    entries = list(map(catalogue.named, args.names)) or catalogue.shipped()
    return running.finish(running.run(Entries(entries, are_named=bool(args.names)), shared), shared)
