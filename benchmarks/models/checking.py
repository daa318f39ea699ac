"""Has opsuite judge programs on their own values, as a worker of `run --whole` does, in a pool of processes."""

import argparse
import concurrent.futures
import dataclasses
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar
from unittest import mock

from benchmarks.models.programs import Program
from opsuite.device import backend
from opsuite.device.server import Server
from opsuite.protocol.requests import Check, ReadProgram
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.results.outcome import Outcome
from opsuite.workers.process import environment_for
from opsuite.workers.programs import limits_for

Job = TypeVar("Job")
Answer = TypeVar("Answer")


@dataclasses.dataclass(frozen=True)
class Checker:
    settings: Settings
    deadline: float = math.inf

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Checker":
        return cls(limits_for(args.settings), time.time() + (args.stop_after or math.inf))

    @property
    def is_late(self) -> bool:
        return time.time() > self.deadline

    def check(self, program: Program) -> Outcome:
        server = Server(self.settings)
        # JAX would find the executable of a function that it has seen, with or without a fault.
        server.hold(Target("model", "object"), Program(lambda *args: program.function(*args), program.args))
        target = Target("model", "object", whole=True)
        outline = server.answer(ReadProgram(target=target))
        return server.answer(Check(outline.steps, target=target, values="exposed"))

    def map(self, work: Callable[["Checker", Job], Answer], jobs: Sequence[Job], fresh: bool = False) -> list[Answer]:
        """With `fresh`, each job has a process to itself."""
        environment = environment_for(self.settings) | {"OPENBLAS_NUM_THREADS": "1"}
        pool = concurrent.futures.ProcessPoolExecutor(
            self.settings.lanes,
            multiprocessing.get_context("spawn"),
            initializer=backend.start,
            initargs=(self.settings, 0),
            max_tasks_per_child=1 if fresh else None,
        )
        with mock.patch.dict(os.environ, environment), pool:
            return list(pool.map(work, [self] * len(jobs), jobs))


def place_of(outcome: Outcome) -> str:
    """What a finding would start with."""
    if not (inspection := outcome.inspection):
        return ""
    return inspection.faults[0].place if inspection.faults else inspection.place
