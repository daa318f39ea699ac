"""Finds the compiler pass after which a module is wrong, by evaluating the HLO that each pass leaves in NumPy."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from opsuite.device.dumps import dumped_passes
from opsuite.errors import InputError
from opsuite.importer.module import imported
from opsuite.oracle.compare import outside
from opsuite.oracle.fills import Fill
from opsuite.program.dtypes import widen
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.promises import Device
from opsuite.protocol.requests import Pinpoint
from opsuite.subjects.executable import Executable

_State = Literal["right", "wrong", "may be wrong", "unknown"]
_AT_FAULT: tuple[_State, ...] = ("wrong", "may be wrong")
_Index = tuple[slice, ...]
_SHOWN_LINES = 40
_PARTITIONED = re.compile(r"(?m)^ENTRY %?[\w.-]+_spmd\b")
_KERNEL = re.compile(
    r"(?m)^\s*(?:ROOT )?%?([\w.-]+) = .*? (fusion|custom-call|dot|convolution|all-\w+|reduce[\w-]*|sort)\("
)


@dataclasses.dataclass(frozen=True)
class Author:
    """What made the module that a dump shows."""

    name: str
    is_pass: bool = True


@dataclasses.dataclass
class Counterexample:
    """A run on which one result is wrong."""

    executable: Executable
    fill: Fill
    position: int
    actual: np.ndarray
    device: Device

    def pinpoint(self, stablehlo: str, folder: Path) -> Pinpoint:
        """`folder` holds the dump of the executable's compile."""
        if self._state(stablehlo, False) in _AT_FAULT:
            return Pinpoint("tracing")
        last = ""
        last_text = ""
        unread = list[str]()
        partitioned = False
        for author, text in _dumps(folder, stablehlo):
            partitioned = partitioned or bool(_PARTITIONED.search(text))
            state = self._state(text, partitioned)
            if state in _AT_FAULT:
                before, after = _changed(last_text, text)
                certain = state == "wrong"
                return Pinpoint(
                    "pass", author.name, tuple(unread), before, after, certain=certain, names_a_pass=author.is_pass
                )
            if state == "right":
                last = author.name
                last_text = text
                unread = []
            else:
                unread.append(author.name)
        if unread or not last:
            return Pinpoint("unknown", last, tuple(unread))
        kernels = _KERNEL.findall(last_text.partition("\nENTRY")[2])
        return Pinpoint(
            "code generation", last, after=_instructions(last_text), kernels=tuple(name for name, _ in kernels)
        )

    def of_module(self, stablehlo: str) -> Pinpoint:
        """Where the compiler shows none of its passes."""
        state = self._state(stablehlo, False)
        if state in _AT_FAULT:
            return Pinpoint("tracing")
        return Pinpoint("code generation" if state == "right" else "unknown")

    def _state(self, text: str, partitioned: bool) -> _State:
        """Whether the module must give values that the reference rules out, or allows those that the device gave."""
        expected = self.fill.evaluation.results[self.position]
        actual = widen(self.actual, expected.dtype)
        try:
            with np.errstate(all="ignore"):
                states = set()
                for index, own in self._evaluated(text, partitioned):
                    part = expected.moved(lambda x, index=index: x[index])  # type: ignore[misc]
                    wrong = outside(actual[index], part)
                    known = np.isfinite(own.radius)
                    if (outside(own.value, part.widened(own.radius)) & known).any():
                        return "wrong"
                    if wrong.any():
                        ruled_out = (outside(actual[index], dataclasses.replace(own, verbatim=False)) & wrong).any()
                        if ruled_out:
                            states.add("right")
                        elif known[wrong].all():
                            states.add("may be wrong")
                        else:
                            states.add("unknown")
        except (InputError, Endless, ValueError, IndexError):
            return "unknown"
        worst: tuple[_State, ...] = ("may be wrong", "unknown", "right")
        return next((state for state in worst if state in states), "unknown")

    def _evaluated(self, text: str, partitioned: bool) -> Iterator[tuple[_Index, Enclosure]]:
        """The failing result on each simulated device, and which part of the whole that is."""
        executable, arrays = self.executable.entry(self.fill.arrays)
        devices = executable.local_devices() if partitioned else [None]
        module = imported(text, len(devices))
        count = len(devices)
        given = [_parts(executable, "parameter", i, array.shape, count) for i, array in enumerate(arrays)]
        shards = [array[parts[device]] for device in range(count) for array, parts in zip(arrays, given)]
        inputs = dict(zip(module.program.inputs, shards)) | module.given
        if [name in inputs and inputs[name].shape for name in module.program.inputs] != [
            x.type.shape for x in module.program.arguments
        ]:
            raise ValueError("it takes other arguments")
        each = len(module.program.outputs) // count
        module.program.outputs = module.program.outputs[self.position :: each]
        enclosures = {name: Enclosure.of(inputs[name], spec.type.dtype) for name, spec in module.program.inputs.items()}
        results = Evaluation.of(module.program, enclosures, self.device).results
        return zip(_parts(executable, "output", self.position, self.actual.shape, count), results)


def _parts(executable: Any, side: str, position: int, shape: Sequence[int], count: int) -> list[_Index]:
    """What each device holds of a parameter or an output."""
    if count == 1:
        return [(slice(None),) * len(shape)]
    try:
        from jax.extend.sharding import GSPMDSharding
    except ImportError:  # It moved in jax 0.7.
        from jax.sharding import GSPMDSharding

    devices = executable.local_devices()
    sharding = GSPMDSharding(devices, getattr(executable, f"get_{side}_shardings")()[position])
    return [sharding.devices_indices_map(tuple(shape))[device] for device in devices]


def _dumps(folder: Path, stablehlo: str) -> Iterator[tuple[Author, str]]:
    """Each pass that changed the module, and the text after it. Autotuning dumps modules of its own beside it."""
    paths = sorted(folder.glob("*.txt"))
    name = re.search(r"module @([\w.]+)", stablehlo)
    firsts = [path for path in paths if path.name.endswith(".before_optimizations.txt")]
    first = next((path for path in firsts if name and f".{name[1]}." in path.name), [*firsts, None][0])
    if not first:
        return
    prefix = first.name.removesuffix("before_optimizations.txt")
    passes = [each for each in dumped_passes(folder) if each.path.name.startswith(prefix)]
    stages = [(first, Author("the conversion to HLO", is_pass=False))]
    stages += zip((each.path for each in passes), authors([(each.pipeline, each.after) for each in passes]))
    stages += [(path, Author("scheduling")) for path in sorted(folder.glob(f"{prefix}*after_optimizations.txt"))]
    seen = ""
    for path, author in stages:
        if (text := path.read_text()) != seen:
            yield author, (seen := text)


def authors(dumps: Sequence[tuple[str, str]]) -> Iterator[Author]:
    """Whose work each dump shows, given its pipeline and the pass that it follows.

    A pass may run a pipeline of its own, as the partitioner does to clean up. Its work then shows at the start of that
    pipeline, before its own dump.
    """
    for index, (pipeline, after) in enumerate(dumps):
        if after != "pipeline-start":
            yield Author(after)
            continue
        begun = {name for name, _ in dumps[:index]} - {pipeline}
        outer = (later for name, later in dumps[index:] if name in begun and later != "pipeline-start")
        if running := next(outer, None):
            yield Author(running)
        elif "scheduling" in pipeline:
            yield Author("scheduling")
        else:
            yield Author(f"before {pipeline}", is_pass=False)


def _instructions(text: str) -> str:
    lines = re.sub(r", (metadata|frontend_attributes|backend_config)=\{.*", "", text).splitlines()
    kept = [
        line.rstrip()[:240]
        for line in lines
        if " = " in line and not line.startswith("HloModule") or line.endswith("{") or line == "}"
    ]
    return "\n".join(kept[-5 * _SHOWN_LINES :])


def _changed(before: str, after: str) -> tuple[str, str]:
    """The instructions on either side, or of a long module those that differ."""
    old = _instructions(before).splitlines()
    new = _instructions(after).splitlines()
    if max(len(old), len(new)) > _SHOWN_LINES:
        edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
        old = [x for e in edits for x in old[e[1] : e[2]]]
        new = [x for e in edits for x in new[e[3] : e[4]]]
    return "\n".join(old[-2 * _SHOWN_LINES :]), "\n".join(new[-2 * _SHOWN_LINES :])
