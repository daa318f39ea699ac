"""Cases that a search may run, with what it weighs of each. One process cannot draw enough for many workers."""

import bisect
import collections
import contextlib
import dataclasses
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.formats.scale_down import scale_down
from opsuite.program.choices import Choices
from opsuite.program.features import Features
from opsuite.program.records import Json
from opsuite.search.coverage import Combination, items_of
from opsuite.search.mutation import Mutator
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.contexts import is_wasteful
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.sketch import Sketch

_DETAILS = ("with_", "sharded_", "grad_", "vmap_", "jvp_", "scan_", "constant_", "mixed_")
_EXTENTS = ("m", "k", "n", "in_features", "out_features", "output_size", "last_axis")
_BATCH = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Candidate:
    case: Json
    """Most candidates lose, so only the winner is built again."""
    program_id: str
    """The same for cases that differ only in their data."""
    op: str
    features: Features
    items: list[Combination]
    traits: list[object]
    patterns: list[tuple[str, ...]]
    cost: float
    """Roughly, in small cases."""
    is_zero: bool

    @classmethod
    def of(cls, case: Case) -> "Candidate":
        return cls(
            case=case.to_json(),
            program_id=case.id_without("seed"),
            op=case.op,
            features=case.features,
            items=items_of(case),
            traits=traits_of(case),
            patterns=case.geometry.patterns(),
            cost=1 + case.plan.work / 2e7 + len(case.plan.forward.nodes) / 12 + len(case.plan.reference.nodes) / 150,
            is_zero=case.plan.reference.is_trivially_zero or case.geometry.says_little(case.plan.reference),
        )


def traits_of(case: Case) -> list[object]:
    """What a compiler may branch on: corners, types, details of the context, and how large each extent is."""
    features = case.features
    traits: list[object] = [*case.corners, *case.geometry.traits()]
    traits += [name for name in features if name.startswith(_DETAILS)]
    traits += [(name, bisect.bisect((2, 9, 33, 129), int(features[name]))) for name in _EXTENTS if name in features]
    sizes = sorted(size for size in case.geometry.sizes() if size > 1)
    traits += {("equal sizes", size >= 8): True for size, other in itertools.pairwise(sizes) if size == other}
    traits += [("rank", features.get("rank")), ("longest", bisect.bisect((64, 256, 1024), max(sizes, default=0)))]
    return [*traits, case.dtype, (case.dtype, case.rhs_dtype, case.result_dtype), features.get("precision")]


@dataclasses.dataclass(frozen=True)
class Drawing:
    """A seed and the number of a draw fix a candidate, in whichever process it is drawn."""

    domain: Domain
    seed: int
    bounds: Bounds = Bounds()
    origins: Sequence[Case] = ()
    """If given, every case is a variation of one of these."""

    def candidate(self, index: int) -> Candidate | None:
        choices = Choices.seeded(self.seed, index)
        if self.origins:
            origin = scale_down(choices.pick(self.origins), self.bounds.max_elements, self.bounds.max_work)
            origin = dataclasses.replace(origin, label="", seed=choices.integer(0, 999))
            case = Mutator(Sketch(choices, self.domain, self.bounds)).mutated(origin, Mutator.ONWARD)
            if case and is_wasteful(case):
                return None
        else:
            case = draw_case(choices, self.domain, self.bounds)
        return Candidate.of(case) if case and not self.domain.excludes(case) else None

    def candidates(self, jobs: Iterator[int], processes: int) -> Iterator[Candidate | None]:
        """One for each job, in order. If a drawing process is killed, this one does the rest."""
        ahead: collections.deque[list[int]] = collections.deque()
        if processes:
            context = multiprocessing.get_context("spawn")
            drawn = collections.deque[Future[list[Candidate | None]]]()
            with contextlib.suppress(BrokenExecutor), ProcessPoolExecutor(processes, context, _start, (self,)) as pool:
                while True:
                    ahead.append(list(itertools.islice(jobs, _BATCH)))
                    drawn.append(pool.submit(_draw, ahead[-1]))
                    if len(drawn) > 3 * processes:
                        yield from drawn.popleft().result()
                        ahead.popleft()
        yield from map(self.candidate, itertools.chain(*ahead, jobs))


_drawing: Drawing


def _start(drawing: Drawing) -> None:
    """A drawing process leaves Ctrl-C to its parent, and ends with it however that ends."""
    global _drawing
    _drawing = drawing
    parent = multiprocessing.parent_process()
    assert parent
    os.setpgid(0, 0)

    def follow() -> None:
        parent.join()
        signal.raise_signal(signal.SIGKILL)

    threading.Thread(target=follow, daemon=True).start()


def _draw(jobs: list[int]) -> list[Candidate | None]:
    return list(map(_drawing.candidate, jobs))
