"""`opsuite report`."""

import argparse
import sys

from opsuite.database.files import write_output
from opsuite.engine.setup import database_from
from opsuite.errors import printable
from opsuite.options import SharedOptions
from opsuite.report.page import page


def report(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    write_output(args.out, page(database))
    for line in database.skipped():
        print(printable(line), file=sys.stderr)
    if not (database.folder.is_dir() or database.outputs.is_dir()):
        print(printable(f"There is no database at {database.folder}, so the report is empty."), file=sys.stderr)
    print(printable(f"Wrote {args.out}"))
    return 0
