"""Which kinds of step follow each other. A compiler's rewrite matches two or three steps in a row."""

import functools
import itertools

from opsuite.program.choices import Choices
from opsuite.program.step import KINDS, Step

# A simplifier pushes each of these through, or folds it into, whatever takes its result.
_MOVES = (
    *("transpose", "reshape", "slice", "pad", "reverse", "concatenate", "broadcast_in_dim"),
    *("dynamic_slice", "dynamic_update_slice", "gather", "convert", "select"),
)
_SUMS = ("reduce", "dot_general", "reduce_window", "cumulative")


def draw_chain(choices: Choices) -> list[type[Step]]:
    """Each pair that compilers are known to rewrite is as likely as any other, however rare its kinds are."""
    match choices.weighted({"known": 50, "moved": 35, "any": 15}):
        case "known":
            names = list(choices.pick(_known_pairs()))
        case "moved":
            names = [choices.pick((*_MOVES, "iota")), choices.pick(_MOVES + _SUMS)]
        case _:
            names = [choices.weighted(_weights()), choices.weighted(_weights())]
    for _ in range(choices.integer(0, 4)):
        names.append(choices.pick(_followers(names[-1]) if choices.chance(50) else (*_MOVES, "reduce")))
    return [KINDS[name] for name in names]


@functools.cache
def _weights() -> dict[str, int]:
    alone = (kind for kind in KINDS.values() if not (kind.needs_mesh or kind.between_shards))
    return {kind.kind: kind.weight for kind in alone if kind.weight}


def _followers(name: str) -> list[str]:
    return [other for other in (name, *KINDS[name].inverses) if other in _weights()]


@functools.cache
def _known_pairs() -> list[tuple[str, str]]:
    firsts = [name for name in _weights() if KINDS[name].inverses]
    return list(itertools.chain.from_iterable(itertools.product([name], _followers(name)) for name in firsts))
