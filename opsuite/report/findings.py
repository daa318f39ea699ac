"""A session's findings as plain text, and the commands that lead back to them."""

import dataclasses
import json
import os
import shlex

from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.options import SharedOptions
from opsuite.protocol.settings import kind_of, parsed_label
from opsuite.report import terminal
from opsuite.triage.bug_report import facts, title
from opsuite.triage.ledger import Ledger


def unshrunk(finding: Finding) -> str:
    return {"no": ", not shrunk", "partly": ", partly shrunk"}.get(finding.shrunk, "")


def command(name: str, finding: Finding, database: Database, shared: SharedOptions) -> str:
    """One that works as it is printed: on the finding's backend and target, and with the settings that it needs."""
    (backend, lower_only), target = parsed_label(finding.backend), shared.target if finding.target else None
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


def findings_of(ledger: Ledger, shared: SharedOptions) -> list[str]:
    """Known faults on a line each, then new ones in full."""
    lines = []
    tallies = sorted(ledger.tallies.values(), key=lambda tally: (not ledger.is_known(tally.finding), tally.first_seen))
    known = [tally for tally in tallies if ledger.is_known(tally.finding)]
    if known:
        lines.append(f"\n{terminal.plural(len(known), 'known fault')}:")
    for tally in known:
        finding, width = tally.finding, max(len(each.finding.id) for each in known)
        note = finding.known.note if finding.known else ""
        lines.append(f"  {finding.id:<{width}} {finding.outcome.verdict:<5} x{tally.count:<3} {note}"[:200])
    for tally in tallies[len(known) :]:
        finding, times = tally.finding, terminal.plural(tally.count, "time")
        blamed = ", in jax.lax and not in the target" if ledger.environment.target != finding.target else ""
        lines += [
            f"\nNEW {finding.id} {finding.outcome.verdict}, {times}{unshrunk(finding)}{blamed}",
            f"  {title(finding)}",
        ]
        lines.append(terminal.labelled(facts(finding), "  "))
        if (path := ledger.database.report_path(finding, "repro.py")).exists():
            lines.append(f"  {'Script':<11}{path}")
        more = f"{'More':<11}{command('explain', finding, ledger.database, shared)}"
        lines.append(f"  {json.dumps(finding.case.to_json()) if ledger.unsaved else more}")
    return lines
