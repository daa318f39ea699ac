"""The cases of a fuzzing session.

Drawing is far cheaper than compiling, so each case is the most novel of several candidates.
Novelty depends only on the cases before it, so a seed fixes the stream. Steering, which also weighs
what became of those cases, is the one exception.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS, DEFAULT
from opsuite.program.choices import Choices
from opsuite.program.records import changed
from opsuite.session.candidates import Candidate, Drawing
from opsuite.session.steering import Steering

# After this many draws in a row with nothing new, the domain is taken to be used up.
_DRY_SPELL = 3000
# What is unwanted loses to any rival that is not, and still runs where it has none.
_UNWANTED = 0.001
# A result that is empty or all zeros can show a crash or unwritten memory, and little else.
_ZERO_SHARE = 0.03
_VARIED_RIVALS = 1
# A setting with flags restarts every worker, so it holds for this many cases in a row.
_STRETCH = 200


def stream(drawing: Drawing, steering: Steering | None = None, rivals: int = 4, processes: int = 0) -> Iterator[Case]:
    """Distinct cases, each the best of so many `rivals`. They are the same with any number of drawing `processes`."""
    seen: set[str] = set()
    counts: collections.Counter[object] = collections.Counter()

    def score(candidate: Candidate) -> float:
        shunned = steering and steering.shuns(candidate.steered_traits, candidate.features)
        return _novelty(candidate, counts) * (_UNWANTED if shunned else 1)

    # Candidates compete only within one operator, or the one with the most corners would always win.
    waiting: dict[str, list[Candidate]] = collections.defaultdict(list)
    corpus, dry = steering and steering.corpus, 0
    jobs = ((index, corpus.pick() if corpus and index % 2 else None) for index in itertools.count())
    for candidate in drawing.candidates(jobs, processes):
        if not candidate or candidate.program_id in seen:
            if (dry := dry + 1) > _DRY_SPELL:
                return
            continue
        group, dry = "" if candidate.varied else candidate.op, 0
        waiting[group].append(candidate)
        if len(waiting[group]) < (rivals if group else _VARIED_RIVALS):
            continue
        best = max(waiting.pop(group), key=score)
        if best.varied and steering and steering.shuns(best.steered_traits, best.features):
            continue
        if best.program_id not in seen:
            seen.add(best.program_id)
            counts.update(["cases", *["zero"] * best.is_zero, *best.items, *trait_pairs(best.op, best.traits)])
            yield Case.from_json(best.case)


def trait_pairs(op: str, traits: list[object]) -> list[object]:
    return [(op, *pair) for pair in itertools.combinations(traits, 2)]


def _novelty(candidate: Candidate, counts: collections.Counter[object]) -> float:
    worth = 1 / candidate.cost
    if candidate.is_zero and counts["zero"] >= _ZERO_SHARE * counts["cases"]:
        worth *= _UNWANTED
    unseen = sum(not counts[item] for item in candidate.items)
    # The mean, or the case with the most pairs would always win, and it is the slowest and the likeliest to mask.
    pairs = trait_pairs(candidate.op, candidate.traits)
    return worth * (unseen + 10 * sum(1 / (1 + counts.get(pair, 0)) for pair in pairs) / len(pairs) ** 0.75) ** 0.5


def with_settings(cases: Iterable[Case], shares: Mapping[str, int], seed: int) -> Iterator[Case]:
    """The cases, each under one of these compiler settings. One that cannot take its setting keeps the default."""
    by_option = {name: share for name, share in shares.items() if not COMPILER_SETTINGS[name].flags}
    for index, case in enumerate(cases):
        name = Choices.seeded(seed, "stretch", index // _STRETCH).weighted(shares)
        if name in by_option:
            name = Choices.seeded(seed, "setting", index).weighted(by_option)
        if name != DEFAULT:
            contexts = changed(case.context, compiler_setting=name)
            case = next((other for context in contexts for other in changed(case, context=context)), case)
        yield case
