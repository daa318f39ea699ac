"""A session's findings as plain text, and the commands that lead back to them."""

import dataclasses
import json
import os
import shlex

from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.engine.summary import Summary
from opsuite.options import SharedOptions
from opsuite.oracle.pattern import Look
from opsuite.oracle.varied import CAUSES
from opsuite.protocol.settings import kind_of
from opsuite.report import terminal
from opsuite.results.environment import parsed_label
from opsuite.triage.bug_report import condition_of, facts, title


def unshrunk(finding: Finding) -> str:
    return {"no": ", not shrunk", "partly": ", partly shrunk"}.get(finding.shrunk, "")


def command(name: str, finding: Finding, database: Database, shared: SharedOptions) -> str:
    """One that works as it is printed: on the finding's backend and target, and with the settings that it needs."""
    (backend, lower_only) = parsed_label(finding.backend)
    target = shared.target if finding.target else None
    if finding.target and not target:
        source = finding.target_source or f"{finding.target}.py"
        target = os.path.relpath(database.outputs / source) if source.startswith(".") else source
    seen = [s.environment for s in database.sightings(finding) if s.verdict != "pass"][-1:]
    there = dataclasses.replace(
        shared,
        backend=shared.backend if kind_of(shared.backend) == backend else backend,
        target=target,
        lower_only=lower_only,
        assume=tuple(word for environment in seen for word in environment.assume),
        fast_compile=any(environment.fast_compile for environment in seen),
    )
    exports = (f"{k}={shlex.quote(value)} " for each in seen for k, value in each.exports.items() if k.isidentifier())
    return f"{''.join(exports)}opsuite {name} {finding.id}{there.flags()}"


def findings_of(summary: Summary, database: Database, shared: SharedOptions) -> list[str]:
    """Excused faults on a line each, then the others in full."""
    lines = []
    known = [seen for seen in summary.findings if seen.excused]
    if known:
        lines.append(f"\n{terminal.plural(len(known), 'known fault')}:")
    width = max((len(seen.finding.id) for seen in known), default=0)
    for seen in known:
        finding = seen.finding
        note = finding.known.note if finding.known else ""
        lines.append(f"  {finding.id:<{width}} {finding.outcome.verdict:<5} x{seen.count:<3} {note}"[:200])
    for seen in summary.new:
        finding = seen.finding
        heading = f"{finding.id} {finding.outcome.verdict}, {terminal.plural(seen.count, 'time')}{unshrunk(finding)}"
        if summary.environment.target != finding.target and summary.programs is None:
            heading += ", in jax.lax and not in the target"
        lines += [f"\n{'CATALOGUED' if finding.catalogue else 'NEW'} {heading}", f"  {title(finding)}"]
        lines.append(terminal.labelled([*facts(finding), *advice(finding, shared)], "  "))
        if seen.reproducer:
            lines.append(f"  {'Script':<11}{seen.reproducer}")
        if summary.unsaved:
            lines.append(f"  {json.dumps(finding.case.to_json())}")
        else:
            lines.append(f"  {'More':<11}{command('explain', finding, database, shared)}")
    return lines


_ONLY_GENERATED = (
    "The kernel is right on the example's own values, and wrong only on generated data. "
    "If that data breaks a precondition, state it with `prepare`."
)


def _likely_causes(finding: Finding) -> list[tuple[str, str]]:
    """Of a kernel's wrong values."""
    wrong = finding.outcome.mismatch
    if not wrong or finding.case.op != "kernel":
        return []
    hints = [("Example", _ONLY_GENERATED)] if wrong.spares_example else []
    if wrong.fill in CAUSES:
        return [*hints, ("Hint", CAUSES[wrong.fill])]
    if wrong.pattern and wrong.pattern.look == Look.ROWS_SCALED:
        hints.append(
            ("Hint", "Look at what a row is scaled by: the terms of a sum, a count, an epsilon, or their type.")
        )
    return hints


def advice(finding: Finding, shared: SharedOptions) -> list[tuple[str, str]]:
    """For a fault of the catalogue that spoils the user's own results: how to avoid it, and how to live with it."""
    if not finding.catalogue:
        return _likely_causes(finding)
    ways = []
    if finding.blame and finding.blame.workaround:
        ways.append(f"compile with jax.jit(..., compiler_options={dict(finding.blame.workaround)})")
    if finding.conditions:
        ways.append(f"change the operation so that this no longer holds: {condition_of(finding)}")
    if finding.known and finding.known.fixed_in:
        ways.append(f"upgrade to jax {finding.known.fixed_in}")
    database = SharedOptions(db=shared.db, outputs=shared.outputs).flags()
    return [
        ("Workaround", "; or ".join(ways) or "none is known"),
        ("To accept", f"opsuite accept {finding.id} --note TEXT{database}"),
    ]
