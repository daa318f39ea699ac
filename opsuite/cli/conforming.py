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
from opsuite.errors import CannotRun, InputError
from opsuite.options import SharedOptions
from opsuite.report import scorecards
from opsuite.report.terminal import plural
from opsuite.runner.outcome import Outcome
from opsuite.session.proposals import proposed
from opsuite.session.scoring import scorecard
from opsuite.session.setup import pool_from

_HEADING = """\
# The failures that are expected. `opsuite conform --xfail FILE` exits 1 for any other.
# Give each rule its reason and a link, and delete it once a run says that it matches no failure.
"""
# These test JAX, and not what a target stands in for.
_OF_JAX = ("doors", "invalid")


def conform(args: argparse.Namespace, shared: SharedOptions) -> int:
    started, (name, dataset), wanted = time.monotonic(), profile(args.profile), Filter(args, shared)
    # What people wrote in the file stays, and new rules go after it.
    if args.write_xfail and Path(args.write_xfail).is_file():
        if shared.xfail and not Path(args.write_xfail).samefile(shared.xfail) and Path(args.write_xfail).stat().st_size:
            raise InputError(f"--write-xfail {args.write_xfail} is there already, and is not the file of --xfail")
        shared = dataclasses.replace(shared, xfail=shared.xfail or args.write_xfail)
    verdicts: dict[Case, Outcome] = {}
    with Running(shared, pool_from(shared), verdicts=verdicts) as running:
        domain = running.pool.domain
        own = [x for x in dataset if x.op in domain.ops and all(k in domain.contexts for k in x.kinds if k in _OF_JAX)]
        if not (cases := list(in_shard(wanted(own), args.shard))):
            raise InputError(f"no case of {name} is left that the filters take and that uses a function of the target")
        session = running.session(started, iter(cases), len(cases))
    verdicts = {case: verdicts[case] for case in cases if case in verdicts}
    card, expected = scorecard(name, len(own), verdicts), running.expected
    summary = dataclasses.replace(session.summary(None), not_reached=len(cases) - len(verdicts), scorecard=card)
    excused = {case: "a known fault" for case, x in verdicts.items() if x.failed and case not in session.unexplained}
    excused |= {case: rule.reason for case, x in verdicts.items() if (rule := expected.rule_for(case, x))}
    notes = wanted.summary()
    if args.write_xfail and not (session.interrupted or session.stopped_by):
        rules = proposed(verdicts, session.unexplained)
        text = "\n".join(
            [expected.text.rstrip("\n") + "\n" if expected.text else _HEADING, *(r.to_toml() for r in rules)]
        )
        write_output(args.write_xfail, text)
        notes.append(f"{plural(len(rules), 'new rule')} written to {args.write_xfail}")
    unexpected = (
        f"{plural(len(session.unexplained), 'failure')} that nothing expects, {len(excused):,} expected or known."
    )
    if args.junit:
        write_output(args.junit, scorecards.as_junit(card, verdicts, excused))
    if args.markdown:
        said = [unexpected, *running.stale_rules(summary)]
        write_output(args.markdown, scorecards.as_markdown(card, summary.environment, said))
    status = running.finish(summary, notes, {}, [*scorecards.as_text(card), unexpected])
    if session.interrupted and not status:
        raise CannotRun("interrupted before every case had run")
    return status
