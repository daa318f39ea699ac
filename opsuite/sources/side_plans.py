"""How each side of a comparison is to run, as `--against` and `--batch` say."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from opsuite.differences.side import Saved
from opsuite.engine.setup import settings_from
from opsuite.errors import InputError
from opsuite.options import SharedOptions
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import BatchAxis, Target
from opsuite.workers.programs import limits_for

_WAYS = "eager, unsharded, jax=VERSION, python=PATH, backend=NAME or flags=XLA_FLAGS"


@dataclasses.dataclass(frozen=True)
class SidePlan:
    """How one side runs."""

    program: Target
    shared: SharedOptions
    flags: str = ""

    @property
    def settings(self) -> Settings:
        settings = limits_for(settings_from(self.shared), self.shared.max_elements, self.shared.max_work)
        return dataclasses.replace(settings, xla_flags=self.flags)

    @property
    def name(self) -> str:
        """For a side that leaves nothing to tell it by."""
        shared = self.shared
        release = f"jax {shared.jax}" if shared.jax else shared.python
        words = [Path(self.program.shown).name, self.program.way, shared.backend, release, self.flags]
        return ", ".join(filter(None, words))

    def against(self, word: str) -> "SidePlan":
        name, _, value = word.partition("=")
        shared = self.shared
        if word in ("eager", "unsharded") and not self.program.way:
            if word == "eager" and self.program.form == "text":
                raise InputError(f"{self.program.shown} is a module, and only a Python function runs eagerly")
            return dataclasses.replace(self, program=dataclasses.replace(self.program, way=word))  # type: ignore[arg-type]
        if word in ("eager", "unsharded"):
            raise InputError(f"--against {word} cannot be combined with {self.program.way}")
        if name == "flags" and value.strip().startswith("--"):
            return dataclasses.replace(self, flags=f"{self.flags} {value}".strip())
        if name == "backend" and value:
            shared = dataclasses.replace(shared, backend=value.lower())
        elif name == "jax" and value:
            shared = dataclasses.replace(shared, jax=value, python=None)
        elif name == "python" and value:
            shared = dataclasses.replace(shared, python=value, jax=None)
        else:
            raise InputError(f"--against takes {_WAYS}, and not {word!r:.60}")
        return dataclasses.replace(self, shared=shared)


def planned(
    programs: Sequence[Target | Saved], against: Sequence[str], batch: Sequence[str], shared: SharedOptions
) -> list[SidePlan | Saved]:
    """Of one program or two. The second side runs as `against` says."""
    shared = dataclasses.replace(shared, target=None, lower_only=False, ray=None)
    first, second = (x if isinstance(x, Saved) else SidePlan(x, shared) for x in (programs[0], programs[-1]))
    if len(programs) == 1 and not (against or batch):
        against = ["eager"]
    if isinstance(second, Saved):
        if against or batch:
            raise InputError(f"{second.path} has run already; name a program after it")
        return [first, second]
    if batch:
        if len(programs) > 1 or second.program.form == "text":
            raise InputError("--batch takes one program, in Python")
        together = dataclasses.replace(second.program, batch=tuple(map(_batch_axis, batch)))
        first = SidePlan(together, shared)
        second = SidePlan(dataclasses.replace(together, way="each example alone"), shared)
    for word in against:
        second = second.against(word)
    return [first, second]


def _batch_axis(text: str) -> BatchAxis:
    if not (found := re.fullmatch(r"(\d{1,4})(?::(-?\d{1,2}))?", text)):
        raise InputError(f"--batch takes an argument's number and any axis, such as 1 or 1:2, and not {text!r:.40}")
    return BatchAxis(int(found[1]), int(found[2] or 0))
