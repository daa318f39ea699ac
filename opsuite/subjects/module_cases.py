"""Cases that hold a module, and whose reference is the steps read from it."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.script import parameters_of
from opsuite.errors import InputError
from opsuite.importer import admission
from opsuite.importer.parsing import parsed
from opsuite.importer.reducing import Draft, size_of
from opsuite.importer.refusal import Refused
from opsuite.ops.graph.geometry import Graph
from opsuite.program.block import Block, Parameter
from opsuite.program.constant import text_of
from opsuite.protocol.requests import Edited


def graph_of(text: str, earlier: Sequence[Parameter | None] = ()) -> Graph:
    """Each argument takes the values of its `earlier` self, unless its shape has changed."""
    admitted = admission.of_text("the module", text)
    imported = admitted.imported
    graph = Graph(**Block.fields_of(imported.program, keep_inputs=True), mesh=imported.mesh, module=admitted.text)
    inputs = []
    for new, old in itertools.zip_longest(graph.inputs, earlier):
        values = old.values if old and (old.shape, old.dtype) == (new.shape, new.dtype) else None
        if new.name in imported.given:
            values = text_of(imported.given[new.name], new.dtype)
        inputs.append(dataclasses.replace(new, values=values))
    return dataclasses.replace(graph, inputs=tuple(inputs))


def edited(case: Case, start: int) -> Iterator[Edited]:
    """Edit 0 leaves the module as it is, and takes away the values of its arguments."""
    graph = case.geometry
    assert isinstance(graph, Graph)
    arguments = graph.inputs[: len(parameters_of(case.plan))]
    size = size_of(graph.module)
    if not start and any(x.values for x in arguments):
        with contextlib.suppress(InputError):
            yield Edited(0, dataclasses.replace(case, geometry=graph_of(graph.module), label=""))
    for number in itertools.count(max(start, 1)):
        try:
            with parsed(graph.module) as module:
                draft = Draft(module)
                if number > len(edits := draft.edits()):
                    return
                edits[number - 1]()
                text = draft.text()
            smaller = graph_of(text, [None if index is None else arguments[index] for index in draft.sources])
        except Refused:  # This release cannot parse the module.
            return
        except InputError:
            continue
        if size_of(smaller.module) < size:
            yield Edited(number, dataclasses.replace(case, geometry=smaller, label=""))
