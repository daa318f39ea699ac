"""A case as a module, its inputs, and the results that every conforming backend must give."""

import dataclasses

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.limits import over_limit
from opsuite.errors import InputError
from opsuite.importer.module import imported
from opsuite.oracle.fills import Fill, Fills
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.promises import Device
from opsuite.results.symptoms import first_line, normalised
from opsuite.subjects.compiler import OF_ONE_MODULE, CompilerExecutable


class NotExported(Exception):
    """With a reason that is the same for all cases of its kind."""


@dataclasses.dataclass(frozen=True)
class Vector:
    case: Case
    module: str
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]


def vector_of(case: Case, assume: tuple[str, ...], max_elements: int, max_work: int, fill_name: str | None) -> Vector:
    """Raises `NotExported`. `fill_name` is that of the fill on which a finding's fault shows."""
    if case.op not in OF_ONE_MODULE.ops:
        raise NotExported("a kernel is no StableHLO")
    if reason := OF_ONE_MODULE.excludes(case):
        raise NotExported(f"one module on one device cannot say {reason}")
    if reason := over_limit(case, max_elements, max_work):
        raise NotExported(reason)
    # Exact under the laxest precision is exact everywhere.
    device = Device("plugin", assume=assume)
    exact = (fill for fill in Fills.of(case, device) if fill_name in (None, fill.name) and _is_exact(fill))
    if not (fill := next(exact, None)):
        if fill_name:
            raise NotExported("its fault shows on data that equality cannot judge; its script shows it")
        raise NotExported("its results round on every fill, so that equality cannot judge them")
    fill = fill if _is_telling(fill) else next(filter(_is_telling, exact), fill)
    executable = CompilerExecutable(case)
    try:
        with executable.defined(fill.arrays):
            executable.lower(fill.arrays)
    except Exception as error:
        raise NotExported(f"JAX cannot lower it: {normalised(first_line(error))}") from None
    outputs = [np.asarray(x.numbers.astype(DTYPES[x.dtype].numpy), order="C") for x in fill.evaluation.results]
    vector = Vector(case, executable.stablehlo(), executable.entry(fill.arrays)[1], outputs)
    _check_module(vector, fill.evaluation.results, device)
    return vector


def _check_module(vector: Vector, expected: list[Enclosure], device: Device) -> None:
    """The expected values come from the case and the module from JAX, which has faults of its own."""
    try:
        module = imported(vector.module)
    except InputError:
        raise NotExported("JAX lowers it to a module that is not valid") from None
    arrays = dict(zip(module.program.inputs, vector.inputs)) | module.given
    inputs = {name: Enclosure.of(arrays[name], spec.type.dtype) for name, spec in module.program.inputs.items()}
    try:
        results = Evaluation.of(module.program, inputs, device).results
    except Endless:
        raise NotExported("JAX lowers it to a loop whose turns opsuite cannot count") from None
    if any(x.doubtful for x in results):
        raise NotExported("JAX lowers it to operations that may round, or that opsuite cannot evaluate")
    if not all(np.array_equal(x.value, y.value) for x, y in zip(results, expected, strict=True)):
        raise NotExported("JAX lowers it to a module that gives other values")


def _is_exact(fill: Fill) -> bool:
    """NaN is equal to nothing, and StableHLO and XLA differ on a scatter that lies partly out of range."""
    return not fill.unusual and all(x.finite and not x.doubtful for x in fill.evaluation.results)


def _is_telling(fill: Fill) -> bool:
    return any(x.value.any() for x in fill.evaluation.results)
