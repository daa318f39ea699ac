"""What the kinds of whole program share: each runs as it stands, and its steps are its reference."""

import abc
import contextlib
import dataclasses

import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.importer.admission import Admitted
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
from opsuite.subjects.base import Subject

# A finding keeps so many given values, and so long a module.
_STORED_ELEMENTS = 200_000
_STORED_TEXT = 2_000_000


class WholeProgram(Subject, abc.ABC):
    traits = Traits(is_users_code=True)
    measures = True
    may_be_projected = False

    def __init__(self, name: str, admitted: Admitted, given: Arrays):
        """`given` has the values of its arguments, as far as there are any."""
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

    def outline(self) -> Outline:
        program = self._imported.program
        steps = Graph(**Block.fields_of(program, keep_inputs=True), mesh=self._imported.mesh)
        has_values = any(not program.inputs[name].constant for name in self._given)
        return Outline(Case(steps), self._kept(steps), self._disagreement(), has_values, self._devices)

    def _kept(self, steps: Graph) -> Case | None:
        if sum(array.size for array in self._given.values()) > _STORED_ELEMENTS:
            return None
        inputs = list(steps.inputs)
        for index, given in enumerate(inputs):
            if given.name in self._given:
                inputs[index] = dataclasses.replace(given, values=text_of(self._given[given.name], given.dtype) or None)
        text = self.module()
        module = without_paths(text) if len(text) <= _STORED_TEXT else ""
        return Case(dataclasses.replace(steps, inputs=tuple(inputs), module=module))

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
