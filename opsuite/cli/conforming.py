"""`opsuite conform`."""

import argparse
import dataclasses
from pathlib import Path

from opsuite.cli import running
from opsuite.cli.selection import Filter
from opsuite.engine.filters import in_shard
from opsuite.engine.setup import expected_failures, settings_from
from opsuite.errors import InputError
from opsuite.expected.proposals import proposed
from opsuite.expected.xfail import ExpectedFailures, Preamble
from opsuite.options import SharedOptions
from opsuite.report import scorecards
from opsuite.report.summary import expectations
from opsuite.report.terminal import plural
from opsuite.sources.conformance import Conformance


def conform(args: argparse.Namespace, shared: SharedOptions) -> int:
    wanted = Filter(args, shared)
    # What people wrote in the file stays, and new rules go after it.
    if args.write_xfail and (written := Path(args.write_xfail)).is_file():
        if shared.xfail and not written.samefile(shared.xfail) and written.stat().st_size:
            raise InputError(f"--write-xfail {written} is there already, and is not the file of --xfail")
        shared = dataclasses.replace(shared, xfail=shared.xfail or args.write_xfail)
    profile = _with_version(args.profile, expected_failures(shared))
    source = Conformance(profile, lambda cases: in_shard(wanted(cases), args.shard), shared.lower_only)
    settings = settings_from(shared)
    summary = dataclasses.replace(running.run(source, shared, settings), notes=tuple(wanted.summary()))
    assert summary.scorecard
    unexplained = source.unexplained
    said = [f"{plural(len(unexplained), 'failure')} that nothing expects, {len(source.excuses):,} expected or known."]
    outputs = {}
    if args.write_xfail and not (summary.interrupted or summary.bad_input or summary.hindrances):
        rules = proposed(source.verdicts, unexplained)
        floors = {source.name: summary.passes} if source.is_complete else {}
        preamble = Preamble(settings.assume, settings.refusals, floors)
        expected = expected_failures(shared) or ExpectedFailures()
        outputs[args.write_xfail] = expected.with_rules(args.write_xfail, rules, preamble)
        said.append(f"{plural(len(rules), 'new rule')} for {args.write_xfail}.")
    if args.junit:
        shortfall = ""
        if summary.has_too_few_passes:
            shortfall = f"{summary.passes} cases pass, and min_passes asks for {summary.min_passes}"
        outputs[args.junit] = scorecards.as_junit(summary.scorecard, source.verdicts, source.excuses, shortfall)
    if args.markdown:
        notes = [*said, *expectations(summary, shared)]
        outputs[args.markdown] = scorecards.as_markdown(summary.scorecard, summary.environment, notes)
    return running.finish(summary, shared, outputs, said)


def _with_version(profile: str, expected: ExpectedFailures | None) -> str:
    """The newest that the file has a floor for, or a new version of the set would leave its floor unenforced."""
    if not expected:
        return profile
    floors = (name.partition(" ")[0].partition("@") for name in expected.preamble.min_passes)
    versions = [int(version) for name, _, version in floors if name == profile]
    return f"{profile}@{max(versions)}" if versions else profile
