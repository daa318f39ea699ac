"""Learns the simplest condition that tells failing cases from passing ones, by their features alone."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from opsuite.cases.condition import Condition, Need, meets
from opsuite.ops.base import CONTEXTS
from opsuite.program.features import Features

# These hold of a case by chance more often than they cause anything.
_VAGUE = re.compile(
    r"elements|terms|result_size|steps|unit_axis|any_empty|devices|even_kernel|ragged_tile|skinny|wide_channels|uses_.*"
)
LEFT_OUT = 3.0
"""What a failing case that a guess leaves out costs, where a plain clause costs 1."""


@dataclasses.dataclass(frozen=True, eq=False)
class Clause:
    name: str
    need: Need
    cost: float
    """How unlikely a cause it is."""

    def holds(self, features: Features) -> bool:
        return meets(self.need, features.get(self.name, False))

    @property
    def is_positive(self) -> bool:
        """Whether it asks for something to be there, so that it still holds of a larger program."""
        return self.need is not False and not (isinstance(self.need, dict) and "max" in self.need)


def all_hold(clauses: Iterable[Clause], features: Features) -> bool:
    return all(clause.holds(features) for clause in clauses)


def joined(clauses: Iterable[Clause]) -> Condition:
    needs: dict[str, Need] = {}
    for clause in clauses:
        earlier = needs.get(clause.name)
        if isinstance(earlier, dict) and isinstance(clause.need, dict):
            needs[clause.name] = earlier | clause.need
        else:
            needs[clause.name] = clause.need
    return Condition(needs)


def clauses_on(name: str, failing: Sequence[Features], cost: float = 1) -> Iterator[Clause]:
    """Those on one feature that the first failing case meets."""
    own = failing[0].get(name, False)
    values = {features.get(name, False) for features in failing}
    if _VAGUE.fullmatch(name):
        cost += 0.5
    if name in CONTEXTS or "_not_multiple_" in name:
        cost += 0.2
    if type(own) is int:
        sizes = sorted({size for features in failing if type(size := features.get(name)) is int})
        yield from (Clause(name, {"min": size}, cost + 0.1) for size in sorted({*sizes[:3], own}) if 0 < size <= own)
        yield from (Clause(name, {"max": size}, cost + 1.4) for size in sorted({*sizes[-2:], own}) if size >= own)
    elif isinstance(own, str):
        if name != "dtype_family":
            cost += 0.2
        yield Clause(name, [own], cost)
        yield Clause(name, True, cost - 0.1)
        names = sorted(value for value in values if isinstance(value, str))
        if len(names) > 1:
            yield Clause(name, names, cost + 0.5 * len(names))
    else:
        yield Clause(name, own, cost if own else cost + 1.4)


class Learner:
    """Sets of cases are the bits of an integer, with the failing ones lowest."""

    def __init__(
        self,
        clauses: Iterable[Clause],
        failing: Sequence[Features],
        passing: Sequence[Features],
        usual: Sequence[Features],
    ):
        """Of two clauses that explain as much, the one that more `usual` cases meet wins, as the easier to refute."""
        cases = [*failing, *passing]
        self._failing = (1 << len(failing)) - 1
        self._all = (1 << len(cases)) - 1
        self._met = {clause: sum(1 << i for i, case in enumerate(cases) if clause.holds(case)) for clause in clauses}
        useful = [clause for clause, met in self._met.items() if met | self._failing != self._all]
        self._costs = {clause: clause.cost - 0.2 * sum(map(clause.holds, usual)) / len(usual) for clause in useful}

    def best(self, admitted: float, start: Sequence[Clause] = ()) -> list[Clause]:
        """The clauses with the least cost, if each passing case that meets them all costs `admitted`."""
        every = list(self._costs)
        # Clauses that rule out no failing case make a second start, from which no wrong turn has to be undone.
        safe = [clause for clause in every if self._met[clause] & self._failing == self._failing]
        starts = self._improved([], safe, admitted), list(start)
        guesses = [self._improved(each, every, admitted) for each in starts]
        return min(guesses, key=lambda guess: self._cost(guess, admitted))

    def _improved(self, guess: list[Clause], offered: list[Clause], admitted: float) -> list[Clause]:
        """Drops up to two clauses and adds up to one, for as long as that lowers the cost."""
        while True:
            dropped = (gone for count in range(3) for gone in itertools.combinations(guess, count))
            rests = [[clause for clause in guess if clause not in gone] for gone in dropped]
            extended = [[*rest, clause] for rest in rests for clause in offered]
            best = min([*rests, *extended], key=lambda other: self._cost(other, admitted))
            if self._cost(best, admitted) > self._cost(guess, admitted) - 1e-9:
                return guess
            guess = best

    def _cost(self, guess: list[Clause], admitted: float) -> float:
        met = self._all
        for clause in guess:
            met &= self._met[clause]
        errors = admitted * (met & ~self._failing).bit_count() + LEFT_OUT * (self._failing & ~met).bit_count()
        return errors + sum(self._costs[clause] for clause in guess)
