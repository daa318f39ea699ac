"""The corners and pairs that the default stream reaches, beside plain draws. No case is run."""

import argparse
import itertools

from benchmarks import table
from opsuite.cases.domain import Domain
from opsuite.program.records import encode
from opsuite.results.outcome import Outcome
from opsuite.search.candidates import Drawing
from opsuite.search.coverage import Coverage
from opsuite.search.stream import stream

_KINDS = ("corners", "pairs")
_NAMED = 10


def _reached(count: int, **options) -> dict:
    coverage = Coverage()
    domain = Domain()
    for case in itertools.islice(stream(Drawing(domain, 0), **options), count):
        coverage.add(case, Outcome("pass"))
    return {kind: reached for kind, reached in encode(coverage.checked(domain), whole=True).items() if kind in _KINDS}


def run(args: argparse.Namespace) -> dict:
    count = args.cases or 5000
    results = {"opsuite": _reached(count), "unguided": _reached(count, rivals=1)}
    rows = [
        [label, *(f"{r['checked']} of {r['total']} ({r['checked'] / r['total']:.1%})" for r in map(result.get, _KINDS))]
        for label, result in results.items()
    ]
    table.show([f"first {count} cases", *_KINDS], rows)
    if missed := [item for kind in _KINDS for item in results["opsuite"][kind]["never_reached"]]:
        print(f"Never reached: {'; '.join(missed[:_NAMED])}{'; and more' * (len(missed) > _NAMED)}")
    return results
