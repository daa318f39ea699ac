"""Cases that are drawn."""

import dataclasses
import itertools
import math
import threading
from collections.abc import Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.engine.engine import Engine, Source
from opsuite.engine.filters import in_shard
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun, InputError
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.program.dtypes import DTYPES
from opsuite.protocol.requests import Check
from opsuite.results.outcome import OVER_BUDGET
from opsuite.search.candidates import Drawing
from opsuite.search.openers import openers
from opsuite.search.search import memory_budget, searched
from opsuite.search.steering import Steering
from opsuite.sources.breaches import account_for
from opsuite.sources.examples import ExampleAccount
from opsuite.strategies.bounds import Bounds
from opsuite.triage.failure import Failure

# These fail so often, and in ways that so few programs meet, that they are searched only on request.
_EXOTIC_DTYPES = ("int2", "uint2", "int4", "uint4", "float6_e2m3fn", "float6_e3m2fn")


@dataclasses.dataclass(kw_only=True)
class Search(Source[Case]):
    seed: int
    wanted: Domain = Domain()
    seconds: float = math.inf
    cases: int | None = None
    """With a count there is no steering, so that a seed gives the same cases on any number of workers."""
    origins: Sequence[Case] = ()
    """If given, every case is a variation of one of these."""
    settings: Sequence[str] = ()
    """The compiler settings to vary, in place of the platform's usual ones."""
    shard: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self._steering = None if self.cases else Steering()
        self._lock = threading.Lock()
        if self.cases:
            self.total = self.cases // self.shard[1] if self.shard else self.cases

    def items(self, engine: Engine) -> Iterator[Case]:
        limits = engine.pool.settings
        bounds = Bounds(
            max_elements=min(limits.max_elements, Bounds.max_elements), max_work=min(limits.max_work, Bounds.max_work)
        )
        domain = self.wanted & engine.pool.domain
        are_named = self.origins or set(domain.dtypes) != set(DTYPES)
        if not are_named:
            domain &= Domain(dtypes=[name for name in DTYPES if name not in _EXOTIC_DTYPES])
        self._domain = _usable(domain, engine)
        self._example = ExampleAccount(() if self.origins or self.shard else openers(self._domain, self.seed))
        drawing = Drawing(self._domain, self.seed, bounds, self.origins)
        drawn = itertools.islice(searched(engine.pool, drawing, self._steering, self.settings), self.cases)
        return in_shard(self._apart_from_steering(drawn), self.shard)

    def check(self, engine: Engine, item: Case) -> None:
        settings = engine.pool.settings
        request = Check(item, target=settings.target, memory=memory_budget(settings))
        if isinstance(item.geometry, Sweep) and not item.geometry.arguments:
            outcome = engine.counted(dataclasses.replace(request, measure=True))
            account_for(engine, Failure(item, outcome, settings.target), outcome.breaches)
        else:
            outcome, _ = engine.check(request)
        self._example.add(item, outcome)
        if outcome == OVER_BUDGET:
            engine.ledger.warn(f"Skipped for its use of memory: {item.name}")
        # A kernel's refusals cost little, and how many there are decides whether it was judged.
        is_refusal = outcome.verdict == "unsupported" and engine.pool.info.traits.declares_its_cases
        if self._steering and not is_refusal:
            with self._lock:
                self._steering.watch(engine.ledger.rules_seen)
                self._steering.add(item, outcome)

    def completed(self, engine: Engine, summary: Summary) -> Summary:
        coverage = engine.counts.coverage.checked(None if self.origins else self._domain)
        return dataclasses.replace(self._example.completed(summary), seed=self.seed, coverage=coverage)

    def _apart_from_steering(self, cases: Iterator[Case]) -> Iterator[Case]:
        """Drawing reads what steering has learnt, so the two take turns."""
        while True:
            with self._lock:
                case = next(cases, None)
            if case is None:
                return
            yield case


def _usable(domain: Domain, engine: Engine) -> Domain:
    """Without the dtypes that cannot even be sent to the device and back."""
    names = list(dict.fromkeys([*domain.dtypes, *domain.results]))
    works = list(filter(engine.pool.round_trips, names))
    if lost := [name for name in names if name not in works]:
        engine.ledger.warn(f"Not drawn, because they cannot be sent to the device and back: {', '.join(lost)}")
    domain &= Domain(dtypes=works)
    if domain.ops and domain.dtypes:
        return domain
    missing = "dtype" if domain.ops else "operator"
    message = f"no {missing} is left that the filters, the target and the backend all take"
    raise CannotRun(message) if lost else InputError(message)
