"""Where and how cases run."""

import dataclasses
import os
from pathlib import Path

from opsuite.cases.limits import MAX_ELEMENTS, MAX_WORK


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    backend: str = "cpu"
    target: str | None = None
    """A file or a module's name."""
    python: str | None = None
    workers: int | None = None
    timeout: float | None = None
    exclusive: bool | None = None
    lower_only: bool = False
    fast_compile: bool = False
    max_elements: int = MAX_ELEMENTS
    max_work: int = MAX_WORK
    max_memory: float | None = None
    """For one worker, in GB."""
    refusals: tuple[str, ...] = ()
    """Further regular expressions for messages that mean `unsupported`."""

    @property
    def is_exclusive(self) -> bool:
        if self.exclusive is not None:
            return self.exclusive
        return not self.lower_only and self.backend not in ("cpu", "gpu")

    @property
    def lanes(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return 1 if self.is_exclusive else self.workers or cores

    @property
    def backend_label(self) -> str:
        """What findings are recorded under."""
        return f"{self.backend} (lowered only)" if self.lower_only else self.backend

    @property
    def target_label(self) -> str | None:
        """The same for `kernels`, `kernels.py` and `src/kernels.py`, so that a database can move."""
        if self.target is None:
            return None
        return Path(self.target).stem if self.target.endswith((".py", ".pickle")) else self.target.rpartition(".")[2]
