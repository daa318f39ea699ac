"""The planted faults that the default conformance profile shows, and the place in it of the first case that does.

A failure counts only if the same case does not fail without the planted fault.
"""

import argparse
import dataclasses
import itertools
import os
import re
import statistics
from collections.abc import Iterator

from benchmarks import catalogue, lowerings, sessions, table
from opsuite.datasets.conformance import profile
from opsuite.workers.pool import WorkerPool


def _planted() -> Iterator[tuple[str, str]]:
    """Each name with its target."""
    yield from ((name, catalogue.path(name)) for name in catalogue.names())
    yield from ((name, str(lowerings.TARGET)) for name in lowerings.NAMES)


def _first_to_show(name: str, target: str, clean: WorkerPool, args: argparse.Namespace) -> int | None:
    os.environ["PLANTED_LOWERING"] = name
    # Its own operator's cases go first. A fault in a lowering is sought in graphs alone, which may miss it.
    op = "graph" if name in lowerings.NAMES else catalogue.needs(name).needs["op"]
    with WorkerPool(sessions.with_target(args.settings, target)) as pool:
        cases = [(place, case) for place, case in enumerate(profile("default")[1]) if not pool.domain.excludes(case)]
        cases.sort(key=lambda item: item[1].op != op)
        cases = [item for item in cases if item[1].op == op or op != "graph"]
        for batch in itertools.batched(cases, 4 * len(pool)):
            for (place, case), outcome in zip(batch, pool.map(lambda item: pool.run(item[1]), batch)):
                if outcome.failed and not clean.run(case).failed:
                    return place
    return None


def run(args: argparse.Namespace) -> dict:
    places = {}
    with WorkerPool(dataclasses.replace(args.settings, workers=1)) as clean:
        for name, target in (item for item in _planted() if re.search(args.only, item[0])):
            places[name] = _first_to_show(name, target, clean, args)
            print(f"{name}: {'missed' if places[name] is None else f'case {places[name]}'}", flush=True)
    found = [place for place in places.values() if place is not None]
    table.show(["planted", "shown", "median place"], [[len(places), len(found), statistics.median(found or [0])]])
    return places
