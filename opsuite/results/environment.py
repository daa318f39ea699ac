"""Where a case ran, and what a worker says of itself."""

import dataclasses
import re
from collections.abc import Collection, Mapping

from opsuite.cases.domain import Domain
from opsuite.errors import require
from opsuite.ops.kernel.signature import Signature
from opsuite.program import records
from opsuite.program.promises import Device
from opsuite.protocol.settings import parsed_label

COMPILER_FUNCTIONS = ("compile_stablehlo", "run_stablehlo")


def is_compiler(provided: Collection[str]) -> bool:
    """Whether a target with these functions takes whole modules."""
    return any(name in provided for name in COMPILER_FUNCTIONS)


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
        assumed = [f"--assume {','.join(self.assume)}"] * bool(self.assume)
        return (*["--fast-compile"] * self.fast_compile, *assumed, *sorted(map("=".join, self.exports.items())))

    def oracle_device(self, provided: Collection[str]) -> Device:
        """`provided` are the functions of the target. Nothing is known of a compiler, as of a plugin."""
        platform = "plugin" if is_compiler(provided) else self.platform
        return Device(platform, self.default_precision, bool(provided), assume=self.assume)

    def describe(self) -> str:
        versions = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        return "; ".join([f"{self.backend} on {self.device}", versions, *self.settings])

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True)
class Info:
    environment: Environment
    provided: tuple[str, ...] = ()
    """The functions that the target defines."""
    domain: Domain = Domain()
    """What the target takes."""
    signature: Signature | None = None
    """Of its kernel."""
