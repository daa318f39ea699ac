"""Sets up the cases of a fuzzing session for the workers that it has."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import COMPILER_SETTINGS, DEFAULT
from opsuite.errors import InputError
from opsuite.protocol.settings import Settings
from opsuite.results.environment import Info
from opsuite.search.candidates import Drawing
from opsuite.search.openers import openers
from opsuite.search.steering import Steering
from opsuite.search.stream import stream, with_settings, with_whole_sweeps
from opsuite.workers.pool import WorkerPool

# Drawing a case takes about a tenth of the time that checking it does. The parent alone keeps up with a few workers.
_WORKERS_A_DRAWER = 4
# A worker is watched at intervals, and may be somewhat past this when it is stopped.
_BYTES_A_WORKER = 1.3e9
# A setting with flags restarts every worker, so it holds for this many cases in a row.
_STRETCH = 200
_STRETCH_WHEN_NAMED = 20


def searched(
    pool: WorkerPool, drawing: Drawing, steering: Steering | None = None, settings: Sequence[str] = ()
) -> Iterator[Case]:
    """`settings` names the compiler settings to vary, in place of the platform's usual ones."""
    drawers = min(len(pool) // _WORKERS_A_DRAWER, (os.cpu_count() or 1) - 1)
    cases = stream(drawing, steering, processes=drawers if drawers > 1 else 0)
    if not drawing.origins:
        cases = with_whole_sweeps(cases, drawing)
        first = list(openers(drawing.domain, drawing.seed))
        programs = {case.id_without("seed") for case in first}
        cases = itertools.chain(first, (case for case in cases if not first or case.id_without("seed") not in programs))
    if drawing.origins and not settings:
        return cases  # A finding may need the setting that it has.
    stretch = _STRETCH_WHEN_NAMED if settings else _STRETCH
    return with_settings(cases, setting_shares(pool.info, settings), drawing.seed, stretch)


def memory_budget(settings: Settings) -> float:
    """Drawn cases are small, so a search leaves the machine's memory to others. A device or a target may need more."""
    return _BYTES_A_WORKER if settings.kind == "cpu" and not (settings.target or settings.max_memory) else 0


def setting_shares(info: Info, names: Sequence[str] = ()) -> Mapping[str, int]:
    """A target's author is testing their own code, so its cases keep the default unless settings are named."""
    platform = info.environment.platform
    usual = {name: each.shares[platform] for name, each in COMPILER_SETTINGS.items() if platform in each.shares}
    if info.environment.lowered_only or not info.traits.uses_xla or not usual:
        usual = {DEFAULT: 1}
    for name in names:
        if name not in usual:
            raise InputError(f"--compiler-setting {name!r} does not apply here; choose from {', '.join(usual)}")
    if names:
        return dict.fromkeys(names, 1)
    return {DEFAULT: 1} if not info.traits.varies_settings else {name: share for name, share in usual.items() if share}
