"""Upkeep of the catalogue. Every command ends by rewriting the pages that follow from the code."""

import json
import sys

from maintenance import entries, page, tables
from opsuite import options
from opsuite.engine.setup import pool_from
from opsuite.errors import CannotRun, InputError


def _parser() -> options.Parser:
    parser = options.Parser("python -m maintenance", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("page", help="only rewrite the page")
    check = commands.add_parser("check", help="run every entry")
    check.add_argument("--reword", nargs="+", default=[], metavar="NAME", help="accept this release's symptom of these")
    options.add_arguments(check, ["backend", "target", "jax", "python", "workers"])
    examine = commands.add_parser("examine", help="shrink, explain and blame entries again")
    examine.add_argument("names", nargs="+", metavar="NAME")
    options.add_arguments(examine, ["backend", "jax", "python", "workers", "shrink-time"])
    merge = commands.add_parser("merge", help="make one entry of a fault that has one on each of two backends")
    merge.add_argument("name")
    merge.add_argument("twin", help="the entry that becomes part of it")
    add = commands.add_parser("add", help="make a finding an entry").add_argument
    add("id")
    add("name")
    add("--db", default=".opsuite")
    add("--replace", action="store_true", help="an entry of that name")
    add("--kind", required=True, choices=page.KINDS)
    add("--note", required=True, help="what goes wrong, in one clause")
    add(
        "--where",
        action="append",
        default=[],
        type=json.loads,
        metavar="JSON",
        help="replaces its rules",
    )
    add("--promise", help="what a wrong result contradicts")
    add("--same-as", metavar="NAME", help="the entry that is believed to have the same cause")
    add("--arguable", metavar="TEXT", help="why upstream may not call it a fault, with the source")
    add("--ordinary", action="store_true", help="ordinary code could meet it")
    add("--fixed-in", metavar="VERSION", help="default: what `opsuite bisect` found")
    add("--report", metavar="URL", help="a public report of this fault")
    add("--related", metavar="URL", help="a public report of a similar one")
    return parser


def main(arguments: list[str]) -> int:
    """Returns 1 if `check` found an entry that does not hold."""
    disagreements = []
    try:
        args = _parser().parse_args(arguments)
        if args.command == "add":
            entries.add(args)
        if args.command == "merge":
            entries.merge(args.name, args.twin)
        if args.command in ("check", "examine"):
            with pool_from(shared := options.complete(args)) as pool:
                lines = (
                    entries.check(pool, args.reword)
                    if "reword" in args
                    else entries.examine(pool, args.names, shared.shrink_time)
                )
                disagreements = list(lines)
            print("\n".join(disagreements) or "Every entry is as the catalogue says.")
    except (InputError, CannotRun) as error:
        print(error, file=sys.stderr)
        return 2
    for path, text in {page.PAGE: page.page, **tables.PAGES}.items():
        path.write_text(text())
    return int(bool(disagreements))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
