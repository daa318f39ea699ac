"""Which kinds of step follow each other. A compiler's rewrite matches two or three steps in a row."""

import functools

from opsuite.program.choices import Choices
from opsuite.program.step import KINDS, Step

# A simplifier pushes each of these through, or folds it into, whatever takes its result.
_MOVES = (
    *("transpose", "reshape", "slice", "pad", "reverse", "concatenate", "broadcast_in_dim"),
    *("dynamic_slice", "dynamic_update_slice", "gather", "convert", "select"),
)
_SUMS = ("reduce", "reduce", "dot_general", "reduce_window", "cumulative")


def first_pair(choices: Choices) -> list[type[Step]]:
    """Each pair that compilers are known to rewrite is as likely as any other, however rare its kinds are."""
    if choices.chance(20):
        return [KINDS[choices.weighted(_weights())] for _ in range(2)]
    return [KINDS[name] for name in choices.pick(_known_pairs())]


def follower(choices: Choices, kind: str) -> type[Step]:
    """Mostly a move, since those fuse at no cost to the compile and leave every element exact."""
    match choices.weighted({"move": 50, "known": 30, "sum": 12, "any": 8}):
        case "known" if known := _followers(kind):
            return KINDS[choices.pick(known)]
        case "sum":
            return KINDS[choices.pick(_SUMS)]
        case "any":
            return KINDS[choices.weighted(_weights())]
    return KINDS[choices.pick(_MOVES)]


@functools.cache
def _weights() -> dict[str, int]:
    alone = (kind for kind in KINDS.values() if not (kind.needs_mesh or kind.between_shards))
    return {kind.kind: kind.weight for kind in alone if kind.weight}


def _followers(name: str) -> list[str]:
    return [other for other in (name, *KINDS[name].inverses) if other in _weights()]


@functools.cache
def _known_pairs() -> list[tuple[str, str]]:
    firsts = [name for name in _weights() if KINDS[name].inverses]
    return [(first, second) for first in firsts for second in _followers(first)]
