"""Where and how cases run."""

import dataclasses
import os

from opsuite.cases.limits import FULL_ELEMENTS, FULL_WORK, MAX_ELEMENTS, MAX_WORK
from opsuite.protocol.target import Target
from opsuite.results.environment import LOWERED

GPUS = ("cuda", "rocm", "oneapi")
# Each worker opens a context of some hundred megabytes on every visible GPU, and more than these gain no speed.
_MAX_GPU_LANES = 16


def kind_of(backend: str) -> str:
    """`gpu` for any vendor's GPU, and else the name itself."""
    return "gpu" if backend in GPUS else backend


def export_platform(backend: str) -> str:
    """Its name for `jax.export`, which needs a GPU's vendor."""
    return "cuda" if backend == "gpu" else backend


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    backend: str = "cpu"
    """As the user named it."""
    target: Target | None = None
    """What a run is about. Each request names its own."""
    python: str | None = None
    workers: int | None = None
    timeout: float | None = None
    exclusive: bool | None = None
    lower_only: bool = False
    fast_compile: bool = False
    xla_flags: str = ""
    """Beyond those in `XLA_FLAGS`."""
    max_elements: int = MAX_ELEMENTS
    max_work: int = MAX_WORK
    max_memory: float | None = None
    """For one worker, in GB."""
    has_own_threads: bool = False
    """Whether a worker spreads the reference over the cores itself, so that BLAS must not."""
    refusals: tuple[str, ...] = ()
    """Further regular expressions for messages that mean `unsupported`."""
    assume: tuple[str, ...] = ()
    """See `Assumptions.switched`."""

    @property
    def kind(self) -> str:
        return kind_of(self.backend)

    @property
    def limits_in_full(self) -> tuple[int, int]:
        """Of a case that cannot be judged by samples. Only a limit that was asked for lets the reference grow."""
        return self.limits_or(FULL_ELEMENTS, FULL_WORK)

    def limits_or(self, elements: int, work: int) -> tuple[int, int]:
        """The limits that were asked for, and else these."""
        if self.max_elements != MAX_ELEMENTS:
            elements = self.max_elements
        if self.max_work != MAX_WORK:
            work = self.max_work
        return elements, work

    @property
    def is_exclusive(self) -> bool:
        if self.exclusive is not None:
            return self.exclusive
        return not self.lower_only and self.kind not in ("cpu", "gpu")

    @property
    def lanes(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if self.kind == "gpu" and not self.lower_only:
            cores = min(cores, _MAX_GPU_LANES)
        return 1 if self.is_exclusive else self.workers or cores

    @property
    def memory_limit(self) -> float:
        """For one worker, in GB."""
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
        return self.max_memory or round(0.7 * physical / min(self.lanes, 4), 1)

    @property
    def backend_label(self) -> str:
        """What findings are recorded under."""
        return self.kind + LOWERED if self.lower_only else self.kind
