"""Parses the command line. Commands are imported only when they run."""

import argparse
import gc
import importlib
import signal
import sys
from collections.abc import Callable, Sequence

from opsuite import exits, options
from opsuite.cli import source_options
from opsuite.database import outputs
from opsuite.options import number

_EPILOG = "Exit status: 0 judged and right, 1 something is wrong, 2 bad usage or input, 3 not judged."


_OUTPUTS = ("json", "record", "out", "write-xfail", "junit", "markdown", "save")
_ONE_CASE = [name for name in options.OPTIONS if name not in ("dtype", "context", "no-context", "json")]
_NOT_FOR_TWO = ("target", "dtype", "context", "no-context", "lower-only", "ray")
_CATALOGUE = [name for name in _ONE_CASE if name not in ("db", "outputs", "shrink-time", "xfail")]


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N - 1")
    return int(index), int(count)


def build_parser() -> argparse.ArgumentParser:
    parser = options.Parser(
        prog="opsuite", description="Finds, shrinks and explains faults in JAX/XLA operators.", epilog=_EPILOG
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(
        name: str, function: str, about: str, shared: Sequence[str] = tuple(options.OPTIONS)
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".", allow_abbrev=False)
        sub.set_defaults(function=function)
        options.add_arguments(sub, shared)
        return sub

    fuzz = command("fuzz", "search.fuzz", "draw cases and check them")
    fuzz.add_argument(
        "--time", type=number(float, 0, True), metavar="SECONDS", help="for the whole run (default 60, without --cases)"
    )
    fuzz.add_argument("--cases", type=number(int, 1), metavar="N", help="stop after this many; turns steering off")
    fuzz.add_argument("--seed", type=int, metavar="N", help="default: a fresh one, which is printed")
    fuzz.add_argument(
        "--around",
        action="append",
        metavar="SOURCE",
        help="draw near the cases of a file or dataset, a finding or a program",
    )
    fuzz.add_argument(
        "--compiler-setting",
        **options.LIST,
        metavar="NAME",
        help="compile only under these settings of XLA, such as `default`; without a target, several take turns",
    )
    run = command("run", "checking.run", "check the cases of files or datasets")
    run.add_argument("sources", nargs="*", metavar="SOURCE")
    listing = command(
        "list",
        "listing.list_cases",
        "list the datasets, or a source's cases as JSON lines",
        ("dtype", "max-elements", "max-work"),
    )
    listing.add_argument("sources", nargs="*", metavar="SOURCE")
    conform = command("conform", "conforming.conform", "score a backend on a fixed set of cases")
    conform.add_argument(
        "--profile", default="default", metavar="NAME", help="first-light, default or full; NAME@1 names a version"
    )
    conform.add_argument("--write-xfail", metavar="FILE", help="add rules for the failures that nothing expects")
    conform.add_argument("--junit", metavar="FILE", help="write each case as a test, in JUnit's XML")
    conform.add_argument("--markdown", metavar="FILE", help="write the scorecard, as for a CI job's summary")
    accuracy = command(
        "accuracy",
        "sweeping.accuracy",
        "measure the errors of elementwise functions and their derivatives",
        [name for name in options.OPTIONS if name not in ("context", "no-context")],
    )
    accuracy.add_argument("functions", nargs="*", metavar="FUNCTION", help="such as exp or sigmoid; by default all")
    accuracy.add_argument("--exhaustive", action="store_true", help="take every float32, and not a sample")
    diff = command(
        "diff",
        "comparing.diff",
        "say why two runs of a program, or two programs, differ",
        [name for name in options.OPTIONS if name not in _NOT_FOR_TWO],
    )
    diff.add_argument("sources", nargs="+", metavar="FILE", help="one or two programs, or runs that --save wrote")
    diff.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="WAY",
        help="how the second side runs: eager (the default for one file), unsharded, jax=VERSION, python=PATH, "
        "backend=NAME or flags=XLA_FLAGS",
    )
    diff.add_argument(
        "--batch",
        **options.LIST,
        default=[],
        metavar="ARG[:AXIS]",
        help="compare with each example alone; the arrays of these arguments, counted from 0, hold the examples",
    )
    diff.add_argument("--save", metavar="FILE.npz", help="only run the one program, and keep its run for a later diff")
    export = command(
        "export",
        "exporting.export",
        "write cases as test vectors that need neither Python nor opsuite",
        ("db", "outputs", "json", "dtype", "context", "no-context", "assume", "max-elements", "max-work"),
    )
    export.add_argument("sources", nargs="+", metavar="SOURCE", help="a file, a dataset, a finding or a known fault")
    export.add_argument("--format", dest="form", required=True, choices=["stablehlo", "iree"])
    export.add_argument("--out", dest="folder", required=True, metavar="DIR")
    for sub in (fuzz, run, listing, conform, export):
        sub.add_argument("--op", action="append", metavar="NAME", help="only these operators")
        sub.add_argument("--shard", type=_shard, metavar="I/N", help="only part I of N, counted from 0")
    for sub in (fuzz, run, listing):
        source_options.add_arguments(sub)
    source_options.add_arguments(export, "--source-format")
    for sub in (fuzz, run):
        sub.add_argument(
            "--whole",
            action="store_true",
            help="each file is one program: StableHLO, HLO, or Python with function and args",
        )
        sub.add_argument("--record", metavar="FILE", help="write every case's verdict")
    run.add_argument(
        "--baseline", metavar="FILE", help="compare with a record; without --whole, run the record's cases"
    )

    command(
        "catalogue", "checking.run_catalogue", "say which known faults are here", [*_CATALOGUE, "json"]
    ).add_argument("names", nargs="*", metavar="NAME", help="by default all")
    command("replay", "checking.replay", "run the stored findings again").add_argument("ids", nargs="*", metavar="ID")
    command("test", "testing.test", "run the absltest suites; takes --seed N|random, and absltest's own").add_argument(
        "--tier", action="append", metavar="TIER", help=f"{', '.join(options.TIERS)}; by default the first"
    )
    command("explain", "findings.explain", "say all that is known of a finding", [*_ONE_CASE, "json"]).add_argument(
        "id", metavar="ID"
    )
    bisect = command(
        "bisect",
        "bisecting.bisect",
        "find the JAX release that brought in or fixed a finding",
        [name for name in options.OPTIONS if name not in ("python", "jax", "ray")],
    )
    bisect.add_argument("id", metavar="ID")
    bisect.add_argument("--releases", metavar="V,V,...", help="try these, and not every release from 0.4.30 on")
    report = command("report", "reporting.report", "write the database as one HTML page", ("db", "outputs"))
    report.add_argument("--out", default="opsuite-report.html", metavar="FILE.html")

    command("findings", "findings.list_findings", "list the stored findings", ("db", "outputs", "json"))
    accept = command("accept", "findings.accept", "excuse a finding, or a catalogued fault in your own code", _ONE_CASE)
    accept.add_argument("id", metavar="ID")
    accept.add_argument("--note", required=True, metavar="TEXT", help="why, or a link to the report")
    accept.add_argument("--fixed-in", metavar="VERSION", help="the JAX release from which it is no longer excused")
    command("forget", "findings.forget", "delete findings", ("db", "outputs")).add_argument(
        "ids", nargs="+", metavar="ID"
    )
    merge = command("merge", "findings.merge", "make findings one, or take in other databases", ("db", "outputs"))
    merge.add_argument("items", nargs="+", metavar="ID|DIR", help="the id to keep and its duplicates; or folders")
    return parser


def _terminated(*_: object) -> None:
    raise KeyboardInterrupt


def _imported(name: str) -> Callable[[argparse.Namespace, options.SharedOptions], int]:
    module, _, function = name.partition(".")
    # What imports make lives to the end. Searching it for garbage would take a fifth of a short command's time.
    gc.disable()
    try:
        return getattr(importlib.import_module(f"opsuite.cli.{module}"), function)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)  # Drawing a case makes many small objects, and few cycles.
        gc.enable()


def _check_outputs(args: argparse.Namespace, shared: options.SharedOptions) -> None:
    given = dict(vars(args))
    if "json" in given:  # It may come from the environment.
        given["json"] = shared.json
    files = {f"--{name}": given.get(name.replace("-", "_")) for name in _OUTPUTS}
    sources = [*given.get("sources", ()), *(given.get("around") or ())]
    if given.get("baseline"):
        sources.append(args.baseline)
    outputs.check_outputs(shared, files, sources)
    if "folder" in args:
        outputs.check_folder(shared, args.folder, sources)


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if rest and args.command != "test":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.rest = rest
    if args.command == "test":
        options.export(args)
    # A new backend fails in too many ways to shrink each. `explain` does that for one.
    shared = options.complete(args, **({"shrink_time": 0.0} if args.command == "conform" else {}))
    _check_outputs(args, shared)
    signal.signal(signal.SIGTERM, _terminated)
    try:
        status = _imported(args.function)(args, shared)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As under `| head`.
        return exits.stop(0 if args.command in ("list", "findings", "explain") else 3)


def main(argv: Sequence[str] | None = None) -> int:
    return exits.status_of(lambda: _run(argv))
