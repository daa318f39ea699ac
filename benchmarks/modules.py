"""The share of a folder's modules that pass whole, such as StableHLO's test programs; and why each other does not."""

import argparse
import collections
import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import table
from opsuite.database.store import Database
from opsuite.engine.programs import Programs, limits_for, programs_in
from opsuite.results.outcome import PASSES
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import Pool


@contextlib.contextmanager
def programs_on(args: argparse.Namespace, shrink_seconds: float) -> Iterator[Programs]:
    """As `opsuite run --whole` has them, on a database that is thrown away."""
    with tempfile.TemporaryDirectory() as folder, Pool(limits_for(args.settings, None, None)) as pool:
        yield Programs(pool, Ledger(Database(args.db or folder), pool.info.environment, print), shrink_seconds)


def measure(names: Sequence[str], args: argparse.Namespace) -> dict:
    with programs_on(args, 0) as programs:
        programs.run(names)
    coverages = programs.coverages
    print(*programs.unread, sep="\n")
    others = {
        Path(each.name).stem: next(iter(each.unchecked))
        if each.verdict in PASSES
        else f"{each.verdict}: {each.summary}"
        for each in coverages
        if each.verdict not in PASSES or each.unchecked
    }
    for name, why in others.items():
        print(f"{name[:90]}: {why[:200]}")
    counts = {
        "modules": len(names),
        **collections.Counter(each.verdict for each in coverages),
        "pass with every operation checked": len(coverages) - len(others),
    }
    table.show(list(counts), [list(counts.values())])
    return counts | {"others": others}


def run(args: argparse.Namespace) -> dict:
    if not args.modules:
        print("It needs --modules DIR, such as stablehlo/testdata of openxla/stablehlo.")
        return {}
    return measure([name for name in programs_in([args.modules]) if re.search(args.only, Path(name).name)], args)
