"""`opsuite diff`."""

import argparse
import contextlib
import dataclasses
from pathlib import Path

from opsuite import exits
from opsuite.cli import running
from opsuite.database.files import write_json
from opsuite.database.history import Checked, Run
from opsuite.differences.side import SUFFIX, Saved
from opsuite.engine.setup import database_from
from opsuite.engine.status import conclusion_of_two
from opsuite.errors import InputError, printable
from opsuite.options import SharedOptions
from opsuite.program import records
from opsuite.protocol.target import Target
from opsuite.report import differences, summary
from opsuite.report.findings import findings_of
from opsuite.sources.side_plans import SidePlan, planned
from opsuite.sources.sides import Compared, Sides, saved


def diff(args: argparse.Namespace, shared: SharedOptions) -> int:
    if len(args.sources) > 2:
        raise InputError(f"diff takes one file or two, and not {len(args.sources)}")
    programs = list(map(_program, args.sources))
    sides = planned(programs, args.against, args.batch, shared)
    if args.save:
        if len(programs) > 1 or args.against or args.batch or not isinstance(sides[0], SidePlan):
            raise InputError("--save takes one program, and compares nothing")
        if not args.save.endswith(SUFFIX):
            raise InputError(f"--save {args.save}: the name must end in {SUFFIX}")
        return running.finish(saved(sides[0], args.save, running.run), shared)
    compared = Sides(sides, running.run).compared()
    if compared.difference or not compared.runs[-1].summary.bad_input:
        print(printable("\n".join(_lines(compared))), flush=True)
    write_json(shared.json, _json(compared))
    if compared.difference and compared.profile and compared.profile.steps:
        environment = compared.difference.sides[-1].environment
        with contextlib.suppress(OSError):  # The runs have said so.
            database_from(shared).add_run(
                Run(environment=environment, coverage=Checked({}), profiles=(compared.profile,))
            )
    end = conclusion_of_two(compared.difference, [ran.summary for ran in compared.runs])
    return exits.stop(end.status, end.reason)


def _program(name: str) -> Target | Saved:
    if not Path(name).is_file():
        raise InputError(f"{name} is no file; diff takes Python, StableHLO and HLO files, and runs that it saved")
    return Saved(name) if name.endswith(SUFFIX) else Target.program(name)


def _lines(compared: Compared) -> list[str]:
    if not compared.difference:
        last = compared.runs[-1]
        return summary.lines_of(last.summary, database_from(last.plan.shared), last.plan.shared)
    lines = differences.lines_of(compared.difference)
    shown = set()
    for ran in compared.runs:
        findings = tuple(seen for seen in ran.summary.findings if seen.finding.id not in shown)
        shown |= {seen.finding.id for seen in findings}
        shared = ran.plan.shared
        lines += findings_of(dataclasses.replace(ran.summary, findings=findings), database_from(shared), shared)
    return lines


def _json(compared: Compared) -> records.Json:
    fields = records.encode(compared.difference, whole=True) if compared.difference else {"verdict": None}
    summaries = [ran.summary.to_json() for ran in compared.runs]
    findings = {finding["id"]: finding for each in summaries for finding in each["findings"]}
    programs = [program for each in summaries for program in each["programs"]]
    seconds = sum(ran.summary.seconds for ran in compared.runs)
    return fields | {"findings": list(findings.values()), "programs": programs, "seconds": seconds}
