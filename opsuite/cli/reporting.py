"""`opsuite report`."""

import argparse

from opsuite.database.files import write_output
from opsuite.engine.setup import database_from
from opsuite.errors import printable, warn
from opsuite.options import SharedOptions
from opsuite.report.page import page


def report(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    write_output(args.out, page(database))
    for line in database.skipped():
        warn(line)
    if not (database.folder.is_dir() or database.outputs.is_dir()):
        warn(f"There is no database at {database.folder}, so the report is empty.")
    print(printable(f"Wrote {args.out}"))
    return 0
