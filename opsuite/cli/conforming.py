"""`opsuite conform`."""

import argparse
import dataclasses
import time
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cli.running import Running
from opsuite.cli.selection import Filter, in_shard
from opsuite.database.files import write_output
from opsuite.datasets.conformance import profile
from opsuite.engine.setup import pool_from
from opsuite.errors import CannotRun, InputError
from opsuite.expected.proposals import proposed
from opsuite.expected.scoring import scorecard
from opsuite.expected.xfail import Preamble
from opsuite.options import SharedOptions
from opsuite.report import scorecards
from opsuite.report.terminal import plural
from opsuite.results.outcome import Outcome

# These test JAX, and not what a target stands in for.
_OF_JAX = ("doors", "invalid")


def conform(args: argparse.Namespace, shared: SharedOptions) -> int:
    started, (name, dataset), wanted = time.monotonic(), profile(args.profile), Filter(args, shared)
    # What people wrote in the file stays, and new rules go after it.
    if args.write_xfail and Path(args.write_xfail).is_file():
        if shared.xfail and not Path(args.write_xfail).samefile(shared.xfail) and Path(args.write_xfail).stat().st_size:
            raise InputError(f"--write-xfail {args.write_xfail} is there already, and is not the file of --xfail")
        shared = dataclasses.replace(shared, xfail=shared.xfail or args.write_xfail)
    for output in (shared.json, args.junit, args.markdown):
        if output and any(Path(output).resolve() == Path(x).resolve() for x in (shared.xfail, args.write_xfail) if x):
            raise InputError(f"{output} holds the expected failures, and cannot be an output too")
    name += " (lowered only)" * shared.lower_only
    verdicts: dict[Case, Outcome] = {}
    with Running(shared, pool_from(shared), verdicts=verdicts) as running:
        domain, settings = running.pool.domain, running.pool.settings
        full = [case for case in dataset if all(kind in domain.contexts for kind in case.kinds if kind in _OF_JAX)]
        own = [case for case in full if case.op in domain.ops]
        if not (cases := list(in_shard(wanted(own), args.shard))):
            raise InputError(f"no case of {name} is left that the filters take and that uses a function of the target")
        session = running.session(started, iter(cases), len(cases))
    verdicts = {case: verdicts[case] for case in cases if case in verdicts}
    card, expected, unexplained = scorecard(name, len(full), verdicts), running.expected, session.triage.unexplained()
    ran_all, floors = len(verdicts) == len(own), expected.preamble.min_passes
    running.ran_all_expected = ran_all and (name in floors or not floors)
    summary = dataclasses.replace(session.summary(None), not_reached=len(cases) - len(verdicts), scorecard=card)
    excused = {case: "a known fault" for case, x in verdicts.items() if x.failed and case not in unexplained}
    excused |= {case: rule.reason for case, x in verdicts.items() if (rule := expected.rule_for(case, x))}
    said = [f"{plural(len(unexplained), 'failure')} that nothing expects, {len(excused):,} expected or known."]
    passes, floor = card.total.pass_, floors.get(name) if ran_all else None
    if floor is not None and passes != floor:
        advice = "That fails the run" if passes < floor else "Raise it, so that the gain is kept"
        said.append(f"{passes:,} cases pass, and min_passes in {shared.xfail} is {floor:,}. {advice}.")
    if args.write_xfail and not (session.interrupted or session.stopped_by):
        rules = proposed(verdicts, unexplained)
        preamble = Preamble(settings.assume, settings.refusals, {name: passes} if ran_all else {})
        write_output(args.write_xfail, expected.with_rules(args.write_xfail, rules, preamble))
        said.append(f"{plural(len(rules), 'new rule')} written to {args.write_xfail}.")
    if args.junit:
        write_output(args.junit, scorecards.as_junit(card, verdicts, excused))
    if args.markdown:
        notes = [*said, *running.stale_rules()]
        write_output(args.markdown, scorecards.as_markdown(card, summary.environment, notes))
    status = running.finish(summary, wanted.summary(), {}, [*scorecards.as_text(card), *said])
    status = status or int(passes < (floor or 0))
    if session.interrupted and not status:
        raise CannotRun("interrupted before every case had run")
    return status
