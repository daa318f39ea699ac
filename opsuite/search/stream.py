"""The cases of a fuzzing session.

Drawing is far cheaper than compiling, so each fresh case is the one of several candidates with the best score.
A score depends only on the cases before it, so a seed fixes the stream. Steering, which also weighs
what became of those cases, is the one exception.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS
from opsuite.cases.limits import over_limit
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.program.choices import Choices
from opsuite.program.records import changed
from opsuite.search.candidates import Candidate, Drawing
from opsuite.search.steering import Steering

# After this many draws in a row with nothing new, the domain is taken to be used up.
_DRY_SPELL = 3000
# A result that is empty or all zeros can show a crash or unwritten memory, and little else. About 3% of cases have one.
_WORTH_OF_ZEROS = 0.64


def stream(drawing: Drawing, steering: Steering | None = None, rivals: int = 4, processes: int = 0) -> Iterator[Case]:
    """Distinct cases, each the best of so many `rivals`. They are the same with any number of drawing `processes`."""
    seen: set[str] = set()
    counts: collections.Counter[object] = collections.Counter()

    def score(candidate: Candidate) -> float:
        worth = _novelty(candidate, counts)
        if candidate.is_zero:
            worth *= _WORTH_OF_ZEROS
        if steering:
            worth *= steering.promise(candidate.traits, candidate.features)
        return worth**0.5 / candidate.cost

    # Candidates compete only within one operator, or the one with the most corners would always win.
    waiting: dict[str, list[Candidate]] = collections.defaultdict(list)
    dry = 0
    for candidate in drawing.candidates(itertools.count(), processes):
        if not candidate or candidate.program_id in seen:
            dry += 1
            if dry > _DRY_SPELL:
                return
            continue
        dry = 0
        waiting[candidate.op].append(candidate)
        if len(waiting[candidate.op]) < rivals:
            continue
        best = max(waiting.pop(candidate.op), key=score)
        if best.program_id not in seen:
            seen.add(best.program_id)
            counts.update([*best.items, *best.patterns, *trait_pairs(best.op, best.traits)])
            yield Case.from_json(best.case)


def trait_pairs(op: str, traits: list[object]) -> list[object]:
    return [(op, *pair) for pair in itertools.combinations(traits, 2)]


def _novelty(candidate: Candidate, counts: collections.Counter[object]) -> float:
    unseen = sum(not counts[item] for item in candidate.items)
    # The mean, or the case with the most pairs would always win, and it is the slowest and the likeliest to mask.
    pairs = trait_pairs(candidate.op, candidate.traits)
    rarity = sum(1 / (1 + counts.get(pair, 0)) for pair in pairs) / len(pairs) ** 0.75
    patterns = sum(1 / (1 + counts[pattern]) for pattern in candidate.patterns)
    return unseen + 10 * rarity + 3 * patterns


def with_whole_sweeps(cases: Iterable[Case], drawing: Drawing) -> Iterator[Case]:
    """The first case of each function in a dtype takes its whole sweep, at little more cost than a few arguments."""
    swept: set[Case] = set()
    for case in cases:
        if not isinstance(case.geometry, Sweep):
            yield case
            continue
        whole = dataclasses.replace(case, geometry=case.geometry.whole_range(), seed=0)
        is_too_large = over_limit(whole, drawing.bounds.max_elements, drawing.bounds.max_work)
        if whole in swept or is_too_large or drawing.domain.excludes(whole):
            yield case
        else:
            swept.add(whole)
            yield whole


def with_settings(cases: Iterable[Case], shares: Mapping[str, int], seed: int, stretch: int) -> Iterator[Case]:
    """The cases, each under one of these compiler settings. One with flags holds for a `stretch` of cases.

    An eager case takes no options, and keeps the setting that it has.
    """
    by_option = {name: share for name, share in shares.items() if not COMPILER_SETTINGS[name].flags}
    for index, case in enumerate(cases):
        name = Choices.seeded(seed, "stretch", index // stretch).weighted(shares)
        if name in by_option:
            name = Choices.seeded(seed, "setting", index).weighted(by_option)
        contexts = changed(case.context, compiler_setting=name)
        yield next((other for context in contexts for other in changed(case, context=context)), case)
