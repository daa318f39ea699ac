"""Asks the workers to judge a user's program on its own values."""

import dataclasses

from opsuite.protocol.messages import EXPOSING
from opsuite.protocol.requests import Check, Outline, Saving
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.results.outcome import Outcome
from opsuite.workers.pool import WorkerPool

_MOST_ELEMENTS = 1 << 31
_MOST_WORK = 1 << 44
_STEPS_A_TIMEOUT = 40


def limits_for(settings: Settings, elements: int | None = None, work: int | None = None) -> Settings:
    """Models are larger than single operators, unless the user names limits."""
    return dataclasses.replace(
        settings, max_elements=elements or _MOST_ELEMENTS, max_work=work or _MOST_WORK, has_own_threads=True
    )


def patient(outline: Outline, request: Check) -> Check:
    """For the program, or a part of it."""
    patience = 1 + len(outline.steps.plan.forward.nodes) / _STEPS_A_TIMEOUT
    return dataclasses.replace(request, patience=patience, devices=outline.devices)


def on_its_values(pool: WorkerPool, program: Target, outline: Outline, saving: Saving | None = None) -> Outcome:
    request = patient(outline, Check(outline.steps, target=program, values="exposed", saving=saving))
    outcome = pool.check(request)
    if outcome.stage == EXPOSING:  # The compiler did not survive that, which is no fault in the program as it stands.
        return pool.check(dataclasses.replace(request, values="results"))
    return outcome
