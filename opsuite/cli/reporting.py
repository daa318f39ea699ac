"""`opsuite report`."""

import argparse
import sys
from pathlib import Path

from opsuite.cli.selection import check_writable
from opsuite.errors import InputError
from opsuite.report.page import page
from opsuite.report.terminal import printable
from opsuite.session.setup import database_from


def report(args: argparse.Namespace) -> int:
    if not args.out:
        raise InputError("--out names no file")
    check_writable(args.out, "--out")
    database = database_from(args)
    Path(args.out).write_text(page(database), encoding="utf-8")
    for line in database.skipped():
        print(printable(line), file=sys.stderr)
    if not (database.folder.is_dir() or database.outputs.is_dir()):
        print(printable(f"There is no database at {database.folder}, so the report is empty."), file=sys.stderr)
    print(printable(f"Wrote {args.out}"))
    return 0
