"""A session's findings as plain text."""

import json

from opsuite.database.finding import Finding
from opsuite.report import terminal
from opsuite.triage.bug_report import facts
from opsuite.triage.ledger import Ledger


def unshrunk(finding: Finding) -> str:
    return {"no": ", not shrunk", "partly": ", partly shrunk"}.get(finding.shrunk, "")


def findings_of(ledger: Ledger, flags: str) -> list[str]:
    """Known faults on a line each, then new ones in full. `flags` are what `explain` needs to find them."""
    lines = []
    tallies = sorted(ledger.tallies.values(), key=lambda tally: (not ledger.is_known(tally.finding), tally.first_seen))
    known = [tally for tally in tallies if ledger.is_known(tally.finding)]
    if known:
        lines.append(f"\n{terminal.plural(len(known), 'known fault')}:")
    for tally in known:
        finding = tally.finding
        note = (finding.known or {}).get("note", "")
        lines.append(terminal.printable(f"  {finding.id} {finding.outcome.verdict:<5} x{tally.count:<3} {note}"[:200]))
    for tally in tallies[len(known) :]:
        finding = tally.finding
        shrunk = unshrunk(finding)
        blamed = ", in jax.lax and not in the target" if ledger.environment["target"] != finding.target else ""
        rows, path = facts(finding), ledger.database.report_path(finding, "repro.py")
        rows += [("Script", str(path))] if path.exists() else []
        lines.append(
            f"\nNEW {finding.id} {finding.outcome.verdict}, {terminal.plural(tally.count, 'time')}{shrunk}{blamed}"
        )
        lines.append(terminal.labelled(rows, "  "))
        lines += [f"  {json.dumps(finding.case.to_json())}"] if ledger.unsaved else []
    if tallies and not ledger.unsaved:
        lines.append(f"\nMore on any of these: opsuite explain ID{flags}")
    return lines
