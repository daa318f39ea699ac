"""Cases that are given: those of files, datasets or a baseline."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

from opsuite.cases.case import Case
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.protocol.requests import Check

_MOST_HELD = 20_000


@dataclasses.dataclass(frozen=True)
class Given:
    case: Case
    is_users: bool = False
    """False for one that ships with opsuite."""


class Cases(Source[Given]):
    def __init__(self, cases: Iterable[Given]):
        """A bad file is refused here, before a backend starts, unless it is too long to hold."""
        self._rest = iter(cases)
        self._held = list(itertools.islice(self._rest, _MOST_HELD))
        if len(self._held) < _MOST_HELD:
            self.total = len(self._held)

    def items(self, engine: Engine) -> Iterator[Given]:
        return itertools.chain(self._held, self._rest)

    def check(self, engine: Engine, item: Given) -> None:
        engine.check(Check(item.case, target=engine.pool.settings.target), item.is_users)

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        # Of a source too long to hold, the rest is not even read.
        return dataclasses.replace(summary, not_reached=max(len(self._held), engine.taken) - summary.cases)
