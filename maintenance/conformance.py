"""Chooses the cases of a new version of the conformance set: `python -m maintenance.conformance VERSION`.

It runs no backend and knows no fault. From many drawn cases it takes, one at a time, the one that adds the most pairs
of traits for its cost, so that any first part of the file is a good set too.
"""

import collections
import concurrent.futures
import gzip
import heapq
import itertools
import json
import sys

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.features import STEP_FEATURES
from opsuite.datasets import conformance
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.oracle.fills import Fills
from opsuite.program.choices import Choices
from opsuite.program.dtypes import family
from opsuite.program.promises import Device
from opsuite.search.candidates import traits_of
from opsuite.search.coverage import items_of
from opsuite.search.stream import trait_pairs
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case

_CANDIDATES_FOR_EACH = 5
# A session's shares, but that the kinds of step make far more pairs than any one operator's corners.
_SHARES = {op: OPERATORS[op].share for op in BUILT_IN if op != "accuracy"} | {"graph": 64}
_OVER_USUAL = 1.1
# A backend with one device can run none of those.
_MOST_SHARDED = 0.13
_BOUNDS = Bounds(max_elements=600_000, max_work=10_000_000)
# What the first case with a trait is worth, the first with a pair that coverage counts, and the first with any other.
_ALONE = 60.0
_COUNTED = 4.0
_OTHER = 1.0


def worths(case: Case) -> dict[object, float]:
    features = case.features
    nodes = [x for x in case.plan.forward.everywhere() if x.step and x.operands]
    kinds = [name for name in features if name in STEP_FEATURES] if case.geometry.dtype else []
    tiles = [name for name in features if "_not_multiple_of_" in name and int(features[name.partition("_not_")[0]]) > 8]
    found = dict.fromkeys(
        [*trait_pairs(case.op, traits_of(case)), *itertools.product(tiles, [family(case.dtype), *case.corners])], _OTHER
    )
    if case.geometry.dtype:  # Compilers rewrite a step together with the one that feeds it.
        steps = [(node.step, x.step, node) for node in nodes for x in node.operands if x.step and x.operands]
        found |= {(step and step.kind, before.kind): _COUNTED for step, before, _ in steps}
        found |= {(x.step and x.step.kind, family(x.type.dtype)): _COUNTED for x in nodes}
        found |= dict.fromkeys(itertools.product(kinds, [*case.kinds, "grad" in features]), _OTHER)
    found |= dict.fromkeys(items_of(case), _COUNTED)
    return found | dict.fromkeys([*case.corners, *kinds, *case.kinds, *case.plan.dtypes], _ALONE)


def chosen(op: str, domain: Domain, count: int, seed: str) -> list[tuple[bool, Case]]:
    """In order, each with whether it was the first to have some trait."""
    drawn = (draw_case(Choices.seeded(seed, op, i), domain & Domain(ops=[op]), _BOUNDS) for i in itertools.count())
    wanted = _CANDIDATES_FOR_EACH * max(count, 200)
    examples = (Case(*x) if isinstance(x, tuple) else Case(x) for x in OPERATORS[op].corners.values())
    pool = [*itertools.islice(filter(None, itertools.islice(drawn, 2 * wanted)), wanted), *examples]
    cases = list({case.id_without("seed"): case for case in pool if not domain.excludes(case)}.values())
    items = list(map(worths, cases))
    counts = collections.Counter[object]()

    taken: list[tuple[bool, Case]] = []
    # Rare dtypes and shardings have the most pairs, and would crowd out what every backend needs first.
    usual = collections.Counter(kind for case in cases for kind in (case.dtype, *case.kinds))
    usual["sharding"] = min(usual["sharding"], round(_MOST_SHARDED * len(cases)))
    used = collections.Counter[str]()

    def is_due(case: Case) -> bool:
        return all(
            used[kind] <= 1 + _OVER_USUAL * len(taken) * usual[kind] / len(cases) for kind in (case.dtype, *case.kinds)
        )

    def brings_a_trait(index: int) -> bool:
        return any(worth == _ALONE and not counts[item] for item, worth in items[index].items())

    def gain(index: int) -> float:
        plan = cases[index].plan
        cost = 1 + plan.reference.work / 5e6 + plan.reference.elements / 3e5 + len(plan.forward.nodes) / 25
        worth = sum(worth / (1 + counts[item]) ** 3 for item, worth in items[index].items())
        # The root, or the case with the most traits would always win, and it is the likeliest to hide one of them.
        return worth**0.75 / cost / (30 if plan.reference.is_trivially_zero else 1) + _ALONE * brings_a_trait(index)

    heap = sorted((-gain(index), index) for index in range(len(cases)))
    waiting: list[tuple[float, int]] = []
    while heap and len(taken) < count:
        _, index = heapq.heappop(heap)
        if heap and -(now := gain(index)) > heap[0][0]:
            heapq.heappush(heap, (-now, index))
            continue
        first = brings_a_trait(index)
        case = cases[index]
        if not (first or is_due(case)) and heap:
            waiting.append((-gain(index), index))
            continue
        fills = Fills.of(case, Device())
        if list(fills) and (first or not fills.weak):
            counts.update(items[index].keys())
            used.update([case.dtype, *case.kinds])
            taken.append((first, case))
        if len(taken) % 4 == 0 or not heap:
            heap = sorted([*heap, *waiting])
            waiting = []
    return taken


def write(name: str, version: int, domain: Domain) -> None:
    """The cases that bring a trait come first, and then each operator has its share of every first part."""
    (stem, total) = conformance.PROFILES[name, version]
    placed = []
    shares = {op: share for op, share in _SHARES.items() if op != "image_filter" or "uint8" in domain.dtypes}
    counts = {op: max(round(1.05 * total * share / sum(shares.values())), 100) for op, share in shares.items()}
    with concurrent.futures.ProcessPoolExecutor() as processes:
        jobs = {op: processes.submit(chosen, op, domain, count, stem) for op, count in counts.items()}
    for op, job in jobs.items():
        placed += [((not first, index / shares[op]), case) for index, (first, case) in enumerate(job.result())]
    lines = [json.dumps(case.to_json()) + "\n" for _, case in sorted(placed, key=lambda item: item[0])[:total]]
    assert len(lines) == total
    with open(conformance.FOLDER / f"{stem}.jsonl.gz", "xb") as file:
        file.write(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    write("first-light", int(sys.argv[1]), Domain(dtypes=["float32"], contexts=[]))
    write("full", int(sys.argv[1]), Domain())
