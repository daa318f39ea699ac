"""What the kinds of whole program share: each runs as it stands, and its steps are its reference."""

import abc
import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from opsuite.cases.case import Case
from opsuite.cases.compiled import DEFINITION
from opsuite.cases.script import IMPORTS
from opsuite.errors import InputError
from opsuite.importer.admission import Admitted
from opsuite.importer.exposing import Exposure, Key, expose
from opsuite.importer.lister import listing_of
from opsuite.importer.listing import Listing
from opsuite.importer.parsing import from_bytecode, grid_of, main_of
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.inspection.parts import STORED_ELEMENTS
from opsuite.inspection.plausible import plausible
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.compare import outside
from opsuite.oracle.fills import Arrays, Fills
from opsuite.program.block import Block
from opsuite.program.constant import text_of
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.promises import Device
from opsuite.protocol.requests import Outline
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.results.symptoms import without_paths
from opsuite.subjects import module_cases
from opsuite.subjects.base import Subject
from opsuite.subjects.executable import Executable

# A finding keeps so long a module.
_STORED_TEXT = 2_000_000
_DISABLED = "xla_disable_hlo_passes"


class WholeProgram(Subject, abc.ABC):
    traits = Traits(is_users_code=True)
    may_be_sampled = False
    runs_as_listed = True
    """Whether its results come from the one module that it is read from."""
    notes: tuple[str, ...] = ()
    """For a comparison."""

    def __init__(self, name: str, admitted: Admitted, given: Arrays):
        """`given` has the values of its arguments, as far as there are any."""
        self._name = name
        self._bytecode = admitted.bytecode
        self._imported = admitted.imported
        self._devices = admitted.devices
        program = self._imported.program
        if not program.outputs:
            program.outputs = [each.value for each in self._imported.expectations]
        if not program.outputs:
            raise InputError(f"{name}: it has no result")
        self._given = {**given, **self._imported.given}

    @abc.abstractmethod
    def module(self) -> str:
        """Its StableHLO, as a case can hold it."""

    def bound(self, case: Case) -> Case | Outcome:
        return case

    def fills(self, case: Case, device: Device) -> Fills:
        return Fills.of(case, device, self._given)

    @property
    def has_values(self) -> bool:
        """For some argument, at least."""
        return any(not self._imported.program.inputs[name].constant for name in self._given)

    @property
    def has_all_values(self) -> bool:
        return self._given.keys() == self._imported.program.inputs.keys()

    @property
    def leaves(self) -> list[int | None]:
        """For each argument of its module: its place among the program's own, unless it is a constant."""
        return list(range(len(self._imported.program.inputs)))

    def without_python(self, case: Case) -> Executable | None:
        """Where its executable runs the user's Python again: the same way to run the operations that were traced."""
        return None

    def is_given(self, name: str) -> bool:
        return name in self._given

    @property
    def compile_settings(self) -> dict[str, Any]:
        """What another module in its place must be compiled with."""
        return {}

    @property
    def _result_names(self) -> list[str]:
        return []

    @property
    def _home(self) -> str:
        """The line of the operations that come from no line."""
        return ""

    @functools.cached_property
    def listing(self) -> Listing:
        listing = listing_of(from_bytecode(self._bytecode), self._name, self._imported.program, self._home)
        return dataclasses.replace(listing, result_names=tuple(self._result_names))

    def arguments(self, case: Case) -> Arrays:
        """Its given values, and plausible ones for the rest."""
        inputs = case.plan.forward.inputs
        return dict(zip(inputs, plausible(self.listing, inputs, self._given)))

    def exposed(self, exposure: Exposure, arguments: Sequence[np.ndarray]) -> tuple[list[Any], dict[Key, Any]]:
        """Its own results, and the exposed values. All are still on the device."""
        module = from_bytecode(self._bytecode)
        keys = expose(module, self.listing, exposure)
        types = main_of(module).attributes["function_type"].value.results
        text = module.operation.get_asm(large_elements_limit=1)
        names: dict[str, Any] = {}
        exec(f"{IMPORTS}\n{DEFINITION}", names)
        settings = _keeping_barriers(self.compile_settings) if exposure.fenced else self.compile_settings
        with in_64_bit_mode(True):
            _, run = names["compiled"](text, *grid_of(module), mlir.module_to_bytecode(module), **settings)
            shapes = [tuple(type.shape) for type in types]
            arrays = jax.block_until_ready(run(*arguments[: len(self.listing.main.arguments)], shapes=shapes))
        own = len(arrays) - len(keys)
        return list(arrays[:own]), dict(zip(keys, arrays[own:]))

    def outline(self) -> Outline:
        program = self._imported.program
        steps = Graph(**Block.fields_of(program, keep_inputs=True), mesh=self._imported.mesh)
        return Outline(Case(steps), self._kept(steps), self._disagreement(), self.has_values, self._devices)

    def as_module(self) -> Case | None:
        text = self._stored_text()
        return Case(module_cases.graph_of(text)) if text else None

    def _stored_text(self) -> str:
        text = self.module()
        return without_paths(text) if len(text) <= _STORED_TEXT else ""

    def _kept(self, steps: Graph) -> Case | None:
        if sum(array.size for array in self._given.values()) > STORED_ELEMENTS:
            return None
        inputs = list(steps.inputs)
        for index, given in enumerate(inputs):
            if given.name in self._given:
                inputs[index] = dataclasses.replace(given, values=text_of(self._given[given.name], given.dtype) or None)
        return Case(dataclasses.replace(steps, inputs=tuple(inputs), module=self._stored_text()))

    def _disagreement(self) -> str:
        """Between the values that the file expects and the reference."""
        program = self._imported.program
        imported = self._imported
        if not imported.expectations or imported.given.keys() != program.inputs.keys():
            return ""
        values = {x: Enclosure.of(imported.given[x.name], x.type.dtype) for x in program.arguments}
        for each in imported.expectations:
            with contextlib.suppress(Endless), np.errstate(all="ignore"):
                Evaluation(Device()).extend(program.needed([each.value, each.expected]), values)
                ours = values[each.value]
                theirs = values[each.expected]
                format = DTYPES[each.value.type.dtype].format
                if format:
                    own_error = {"close": 6 * format.roundoff * theirs.magnitude + format.tiny, "almost_eq": 1e-3}
                    ours = ours.widened(theirs.radius + own_error.get(each.check, 0.0))
                if ours.value.shape == theirs.value.shape and (wrong := outside(theirs.value, ours)).any():
                    index = tuple(np.argwhere(wrong)[0].tolist())
                    own = ours.value[index]
                    return f"the file expects {theirs.value[index]} at {list(index)}, and the reference {own}"
        return ""


def _keeping_barriers(settings: dict[str, Any]) -> dict[str, Any]:
    """Before jax 0.11, a CPU's compiler drops barriers before it fuses, and then works an exposed value out anew."""
    if jax.__version_info__ >= (0, 11) or jax.default_backend() != "cpu":
        return settings
    flagged = re.findall(rf"--{_DISABLED}=(\S+)", os.environ.get("XLA_FLAGS", ""))
    passes = [*flagged, settings.get(_DISABLED), "cse_barrier_expander"]
    return settings | {_DISABLED: ",".join(filter(None, passes))}
