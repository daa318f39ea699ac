"""Takes the findings of one database into another, as after a sharded run."""

from opsuite.database.files import write_atomically
from opsuite.database.store import Database
from opsuite.triage.matching import agrees


def take_in(database: Database, source: Database) -> tuple[int, int]:
    """Returns how many findings were new, and how many were there already. Doing it twice changes nothing."""
    new, incoming = 0, source.findings()
    for finding in incoming:
        here = [f for f in database.findings() if (f.backend, f.target) == (finding.backend, finding.target)]
        same = next((f for f in here if finding.id in (f.id, *f.merged)), None)
        same = same or next((f for f in here if agrees(f, finding.case, finding.outcome)), None)
        database.merge(same or finding, finding, source)
        if not same:
            new += 1
            for path in source.folder.glob(f"reports/{finding.id}/[!.]*"):
                database.write_report(finding, path.name, path.read_text(errors="replace"))
    for path in source.folder.glob("runs/*.json"):
        write_atomically(database.outputs / "runs" / path.name, path.read_text(errors="replace"))
    return new, len(incoming) - new
