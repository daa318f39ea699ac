"""Cases a second and distinct real faults of `opsuite fuzz --time`, beside those of another checkout.

The two take turns on each seed, through their command lines, or with `--parallel 2` run at once. A release may stop
its clock while it examines failures, so each is interrupted once it is a tenth over its time.

It counts each catalogued cause, and each other symptom once. All wrong values have one symptom, so the count is rough.
Neither side draws operands of fewer than 8 bits, and a finding that needs such a type elsewhere is not counted.
Use --python for an older JAX, which has more faults to find.
"""

import argparse
import concurrent.futures
import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import table
from opsuite.database import catalogue
from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.errors import CannotRun, InputError
from opsuite.program.dtypes import DTYPES

_THIS = Path(__file__).parents[1]
_SECONDS = 600
_WITH_OVERTIME = 1.1


@dataclasses.dataclass(frozen=True)
class _Run:
    checkout: str
    seed: int
    cases: int
    search_seconds: float
    """As the command reports them."""
    wall_seconds: float
    catalogued: list[str]
    other_symptoms: list[str]

    @property
    def faults(self) -> int:
        return len(self.catalogued) + len(self.other_symptoms)


def _command(args: argparse.Namespace, seed: int) -> list[str]:
    workers = args.workers or max(1, args.settings.lanes // args.parallel)
    command = [sys.executable, "-m", "opsuite", "fuzz", f"--time={args.time or _SECONDS}", f"--seed={seed}"]
    command += [f"--backend={args.backend}", f"--workers={workers}", f"--shrink-time={args.shrink_time}"]
    command += [f"--dtype={name}" for name, dtype in DTYPES.items() if dtype.bits >= 8 or name == "bool"]
    if args.python:
        command.append(f"--python={Path(args.python).absolute()}")
    if args.fast_compile:
        command.append("--fast-compile")
    return command


def _cause(name: str) -> str:
    entry = catalogue.named(name)
    return entry.known and entry.known.same_as or entry.id


def _counts(finding: Finding) -> bool:
    if finding.flaky:
        return False
    return not any(finding.case.features.get(feature) for feature in ("uses_int4", "uses_fp4", "uses_fp6"))


def _output(command: list[str], folder: str, environment: dict[str, str], seconds: float) -> str:
    """Of a search that ended with a verdict, or was interrupted after so many seconds."""
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as search:
        try:
            output, _ = search.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            search.send_signal(signal.SIGINT)
            return search.communicate()[0]
    if search.returncode not in (0, 1):
        raise CannotRun(f"the search of {environment['PYTHONPATH']} exited with {search.returncode}:\n{output}")
    return output


def _search(label: str, checkout: Path, seed: int, args: argparse.Namespace) -> _Run:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(args.db or folder, f"{label}-{seed}").absolute()
        if db.exists():
            raise InputError(f"{db} exists, and each search needs an empty database")
        result = Path(folder, "summary.json")
        command = [*_command(args, seed), f"--db={db}", f"--json={result}"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        started = time.monotonic()
        output = _output(command, folder, environment, _WITH_OVERTIME * (args.time or _SECONDS))
        wall_seconds = time.monotonic() - started
        if not result.exists():
            raise CannotRun(f"the search of {checkout} wrote no summary:\n{output}")
        summary = json.loads(result.read_text())
        # One reader and one rule count the faults of both.
        findings = [finding for finding in Database(db).findings() if _counts(finding)]
    known = [finding for finding in findings if finding.catalogue]
    catalogued = {_cause(finding.catalogue) for finding in known if finding.catalogue}
    others = {finding.outcome.symptom for finding in findings} - {finding.outcome.symptom for finding in known}
    return _Run(label, seed, summary["cases"], summary["seconds"], wall_seconds, sorted(catalogued), sorted(others))


def _figures(runs: list[_Run]) -> dict[str, float]:
    cases = sum(run.cases for run in runs)
    faults = sum(run.faults for run in runs)
    search_seconds = sum(run.search_seconds for run in runs)
    wall_seconds = sum(run.wall_seconds for run in runs)
    return {
        "cases a second of reported time": cases / search_seconds,
        "cases a second of wall time": cases / wall_seconds,
        "wall seconds a search": wall_seconds / len(runs),
        "faults a search": faults / len(runs),
        "faults a minute of wall time": 60 * faults / wall_seconds,
        "catalogued faults over all seeds": len({name for run in runs for name in run.catalogued}),
        "other symptoms over all seeds": len({symptom for run in runs for symptom in run.other_symptoms}),
    }


def _ratio(this: float, other: float) -> float | None:
    return this / other if other else None


def _compare(these: list[_Run], others: list[_Run]) -> dict[str, float | None]:
    """The least and the greatest ratio of one seed show how much is chance."""
    this = _figures(these)
    other = _figures(others)
    pairs = [(_figures([mine]), _figures([theirs])) for mine, theirs in zip(these, others)]
    ratios = {name: _ratio(this[name], other[name]) for name in this}
    rows = []
    for name, ratio in ratios.items():
        by_seed = [mine[name] / theirs[name] for mine, theirs in pairs if theirs[name]]
        rows.append([name, this[name], other[name], ratio, min(by_seed, default=None), max(by_seed, default=None)])
    table.show(["", "this", "other", "ratio", "least of a seed", "greatest"], rows)
    return ratios


def run(args: argparse.Namespace) -> dict:
    checkouts = {"this": _THIS}
    if args.against:
        if not Path(args.against, "opsuite/__main__.py").is_file():
            raise InputError(f"--against {args.against} is no checkout of opsuite")
        checkouts["other"] = Path(args.against).absolute()
    runs = []
    order = list(checkouts)
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        with concurrent.futures.ThreadPoolExecutor(args.parallel) as threads:
            searches = [threads.submit(_search, label, checkouts[label], seed, args) for label in order]
        runs += [search.result() for search in searches]
        print(f"seed {seed} is done", file=sys.stderr, flush=True)
        order.reverse()  # A machine's speed drifts, so neither always goes first.
    rows = [
        [r.checkout, r.seed, r.cases, r.search_seconds, r.wall_seconds, len(r.catalogued), len(r.other_symptoms)]
        for r in runs
    ]
    table.show(["checkout", "seed", "cases", "reported s", "wall s", "catalogued", "other symptoms"], rows)
    print()
    these = [each for each in runs if each.checkout == "this"]
    results = {"runs": [dataclasses.asdict(each) for each in runs], "figures": _figures(these)}
    if args.against:
        results["ratios"] = _compare(these, [each for each in runs if each.checkout == "other"])
    else:
        table.show(["", "this"], results["figures"].items())
    return results
