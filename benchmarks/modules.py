"""The share of a folder's modules that pass whole, such as StableHLO's test programs; and why each other does not."""

import argparse
import collections
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks import sessions, table
from opsuite.cases.domain import Domain
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun
from opsuite.protocol.target import Target
from opsuite.results.outcome import PASSES
from opsuite.sources.programs import Programs, programs_in
from opsuite.workers.programs import limits_for


def checked(names: Sequence[str], args: argparse.Namespace, shrink_seconds: float) -> Summary:
    """As `opsuite run --whole` does it."""
    with sessions.engine_on(limits_for(args.settings, None, None), shrink_seconds, args.db) as engine:
        summary = engine.run(Programs([Target.program(name) for name in names], Domain()))
    if summary.hindrances:
        raise CannotRun("\n".join(summary.hindrances))
    return summary


def measure(names: Sequence[str], args: argparse.Namespace) -> dict:
    summary = checked(names, args, 0)
    reports = summary.programs
    print(*summary.bad_input, sep="\n")
    others = {
        Path(each.name).stem: next(iter(each.unchecked))
        if each.verdict in PASSES
        else f"{each.verdict}: {each.summary}"
        for each in reports
        if each.verdict not in PASSES or each.unchecked
    }
    for name, why in others.items():
        print(f"{name[:90]}: {why[:200]}")
    counts = {
        "modules": len(names),
        **collections.Counter(each.verdict for each in reports),
        "pass with every operation checked": len(reports) - len(others),
    }
    table.show(list(counts), [list(counts.values())])
    return counts | {"others": others}


def run(args: argparse.Namespace) -> dict:
    if not args.modules:
        print("It needs --modules DIR, such as stablehlo/testdata of openxla/stablehlo.")
        return {}
    return measure([name for name in programs_in([args.modules]) if re.search(args.only, Path(name).name)], args)
