"""Distinct real faults that a default session meets, beside one with no corpus and only XLA's default setting.

It counts each catalogued fault, and each other symptom once. All wrong values have one symptom, so the count is rough.
Use --python for an older JAX, which has more faults to find.
"""

import argparse
import time

from benchmarks import sessions, table
from opsuite.cases.compiler_settings import DEFAULT
from opsuite.search.search import searched
from opsuite.search.steering import Steering
from opsuite.workers.pool import Pool


def _session(args: argparse.Namespace, seed: int, guided: bool) -> dict:
    started = time.monotonic()
    with Pool(args.settings) as pool:
        drawing = sessions.default_drawing(pool, seed)
        if guided:
            cases, steering = sessions.default_search(pool, drawing)
        else:
            cases = searched(pool, drawing, steering := Steering(), [DEFAULT])
        db = args.db and f"{args.db}/{'guided' if guided else 'unguided'}-{seed}"
        with sessions.session_on(pool, 0, db, started=started, steering=steering) as session:
            session.run(cases, args.time or 600)
    findings = [tally.finding for tally in session.ledger.tallies.values() if not tally.finding.flaky]
    known = [finding for finding in findings if finding.catalogue]
    others = {finding.outcome.symptom for finding in findings} - {finding.outcome.symptom for finding in known}
    return {
        "cases": session.counts.cases,
        "catalogued": len(known),
        "others": len(others),
        "all": len(known) + len(others),
    }


def run(args: argparse.Namespace) -> dict:
    results = {
        f"{'guided' if guided else 'unguided'}, seed {seed}": _session(args, seed, guided)
        for seed in range(args.seeds)
        for guided in (True, False)
    }
    table.show(
        ["", "cases", "catalogued", "other symptoms", "faults"], [[k, *row.values()] for k, row in results.items()]
    )
    return results
