"""Takes the findings of one database into another, as after a sharded run."""

from opsuite.database.files import write_atomically
from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.triage.matching import agrees


def take_in(database: Database, source: Database) -> tuple[int, int]:
    """Returns how many findings were new, and how many were there already. Doing it twice changes nothing."""
    new, incoming = 0, source.findings()
    for finding in incoming:
        here = [f for f in database.findings() if (f.backend, f.target) == (finding.backend, finding.target)]
        same = next((f for f in here if finding.id in (f.id, *f.merged)), None)
        same = same or next((f for f in here if _absorbs(f, finding)), None)
        database.merge(same or finding, finding, source)
        if not same:
            new += 1
            for path in source.folder.glob(f"reports/{finding.id}/[!.]*"):
                database.write_report(finding, path.name, path.read_text(errors="replace"))
    for path in source.folder.glob("runs/*.json"):
        write_atomically(database.outputs / "runs" / path.name, path.read_text(errors="replace"))
    return new, len(incoming) - new


def _absorbs(own: Finding, incoming: Finding) -> bool:
    # Merging would make `own` known, which needs the known fault to account for it too.
    excused = not incoming.known or bool(own.known) or agrees(incoming, own.case, own.outcome)
    return excused and agrees(own, incoming.case, incoming.outcome)
