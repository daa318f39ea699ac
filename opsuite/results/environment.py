"""Where a case ran, and what a worker says of itself."""

import dataclasses
import re
from collections.abc import Mapping

from opsuite.cases.domain import Domain
from opsuite.errors import require
from opsuite.ops.kernel.signature import Signature
from opsuite.program import records

LOWERED = " (lowered only)"


def parsed_label(label: str) -> tuple[str, bool]:
    """From an `Environment.backend`: the kind of backend, and whether cases were only lowered for it."""
    return label.removesuffix(LOWERED), label.endswith(LOWERED)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Environment:
    backend: str
    platform: str = "cpu"
    device: str = "an unknown device"
    devices: int = 1
    target: str | None = None
    versions: Mapping[str, str]
    xla_flags: str = ""
    jax_config: Mapping[str, str] = dataclasses.field(default_factory=dict)
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Those by which vendors' libraries choose kernels."""
    default_precision: str | None = None
    fast_compile: bool = False
    assume: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require("jax" in self.versions, "an environment needs the version of JAX")

    @property
    def jax(self) -> str:
        return self.versions["jax"]

    @property
    def lowered_only(self) -> bool:
        return parsed_label(self.backend)[1]

    @property
    def exports(self) -> dict[str, str]:
        """The environment variables that may decide whether a fault shows."""
        flags = sorted({flag for flag in self.xla_flags.split() if not re.search("_dump_|device_count", flag)})
        return {**({"XLA_FLAGS": " ".join(flags)} if flags else {}), **self.jax_config, **self.variables}

    @property
    def settings(self) -> tuple[str, ...]:
        options = []
        if self.fast_compile:
            options.append("--fast-compile")
        if self.assume:
            options.append(f"--assume {','.join(self.assume)}")
        return *options, *sorted(map("=".join, self.exports.items()))

    def describe(self) -> str:
        versions = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        return "; ".join([f"{self.backend} on {self.device}", versions, *self.settings])

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """All that the parent must know of a kind of subject. The defaults are those of JAX itself."""

    changes_jax: bool = False
    """Whether loading it may change JAX, so that only another process shows what JAX does without it."""
    uses_xla: bool = True
    varies_settings: bool = True
    """Whether a search varies XLA's settings unasked. The author of a target is testing their own code."""
    is_users_code: bool = False
    """Whether a catalogued fault spoils the user's own results, so that only they can excuse it."""
    declares_its_cases: bool = False
    """Whether it says itself which cases it takes, so that it may not refuse most of them."""


@dataclasses.dataclass(frozen=True)
class Info:
    environment: Environment
    traits: Traits = Traits()
    domain: Domain = Domain()
    """What the subject takes."""
    signature: Signature | None = None
    """Of its kernel."""
    caveats: tuple[str, ...] = ()
