"""Looks for cases that take rare branches of a target's code, by tracing many cases for each one that is checked."""

import collections
import dataclasses
import itertools
import threading
import time

from opsuite.cases.case import Case
from opsuite.program.choices import Choices
from opsuite.runner.worker import Worker
from opsuite.session.candidates import Drawing
from opsuite.strategies.contexts import draw_valid_kinds, with_context
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.sketch import Sketch

# A turn takes about as long as checking one case. It gets shorter once so many seconds have brought no new branch.
_TURN_SECONDS, _PATIENCE_SECONDS = 0.2, 4.0
# The search's own cases soon take a branch that is more common than this.
_RARE = 0.05
# A context makes a case several times slower to trace, and seldom changes what the target is given.
_CONTEXT_PERCENT = 10


class Scout:
    def __init__(self, drawing: Drawing):
        self._drawing, self._plain = drawing, dataclasses.replace(drawing.domain, contexts=())
        self._draws, self._lock = itertools.count(), threading.Lock()
        self._traced, self._turns, self._fruitless_seconds = 0, 0, 0.0
        self._taken: collections.Counter[str] = collections.Counter()
        self._checked: collections.Counter[str] = collections.Counter()
        self._waiting: dict[str, tuple[Case, frozenset[str]]] = {}
        """For each branch, the latest case that took it, with all that it took."""

    def turn(self, worker: Worker) -> Case | None:
        """From any lane. Traces cases for a moment, and then gives one that is worth checking, if any is."""
        start, known = time.monotonic(), len(self._taken)
        fatal = self._trace(worker, start + _TURN_SECONDS / max(1, self._fruitless_seconds / _PATIENCE_SECONDS) ** 2)
        with self._lock:
            fruitless = len(self._taken) == known
            self._fruitless_seconds = self._fruitless_seconds + time.monotonic() - start if fruitless else 0
            return fatal or self._least_checked()

    def _trace(self, worker: Worker, end: float) -> Case | None:
        """Stops early at a case whose tracing ends the process, and returns that."""
        while time.monotonic() < end:
            if not (case := self._draw()):
                continue
            if (branches := worker.branches(case)) is None:
                return case
            with self._lock:
                self._traced += 1
                self._taken.update(branches)
                self._waiting |= dict.fromkeys(branches, (case, branches))
        return None

    def _draw(self) -> Case | None:
        drawing, choices = self._drawing, Choices.seeded(self._drawing.seed, "scout", next(self._draws))
        return draw_case(choices, drawing.domain if choices.chance(_CONTEXT_PERCENT) else self._plain, drawing.bounds)

    def _least_checked(self) -> Case | None:
        self._turns += 1
        rare = [branch for branch in self._waiting if self._taken[branch] < _RARE * self._traced]
        branch = min(rare, key=lambda branch: (self._checked[branch], self._taken[branch], branch), default=None)
        if branch is None or self._checked[branch] > 1 + _RARE * self._turns:
            return None
        case, branches = self._waiting[branch]
        is_first = not self._checked[branch]
        self._checked.update(branches)
        self._waiting = {branch: each for branch, each in self._waiting.items() if each[0] is not case}
        if is_first or case.kinds:
            return case
        # The branch may be right alone, and wrong under a gradient or a vmap.
        drawing = self._drawing
        sketch = Sketch(Choices.seeded(drawing.seed, self._turns), drawing.domain, drawing.bounds)
        return with_context(sketch, case, draw_valid_kinds(sketch, case.op))
