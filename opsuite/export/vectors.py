"""A case as a module, its inputs, and the results that every conforming backend must give."""

import dataclasses

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.limits import over_limit
from opsuite.oracle.fills import Fill, Fills
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.runner.stablehlo import CompilerExecutable
from opsuite.runner.symptoms import first_line, normalised
from opsuite.runner.target import OF_ONE_MODULE


class NotExported(Exception):
    """With a reason that is the same for all cases of its kind."""


@dataclasses.dataclass(frozen=True)
class Vector:
    case: Case
    module: str
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]


def vector_of(case: Case, assume: tuple[str, ...], max_elements: int, max_work: int) -> Vector:
    """Raises `NotExported`."""
    if case.geometry.operator.is_users:
        raise NotExported("a kernel is no StableHLO")
    if reason := OF_ONE_MODULE.excludes(case):
        raise NotExported("one module on one device cannot say " + reason.replace("anything but not eager", "no `jit`"))
    if reason := over_limit(case, max_elements, max_work):
        raise NotExported(reason)
    # Exact under the laxest precision is exact everywhere.
    exact = filter(_is_exact, Fills.of(case, Device("plugin", assume=assume)))
    if not (fill := next(exact, None)):
        raise NotExported("its results round on every fill, so that equality cannot judge them")
    fill = fill if _is_telling(fill) else next(filter(_is_telling, exact), fill)
    executable = CompilerExecutable(case)
    try:
        with executable.defined(fill.arrays):
            executable.lower(fill.arrays)
    except Exception as error:
        raise NotExported(f"JAX cannot lower it: {normalised(first_line(error))}") from None
    outputs = [np.asarray(x.numbers.astype(DTYPES[x.dtype].numpy), order="C") for x in fill.evaluation.results]
    return Vector(case, executable.text, executable.entry(fill.arrays)[1], outputs)


def _is_exact(fill: Fill) -> bool:
    """NaN is equal to nothing."""
    return all(x.finite and not x.doubtful for x in fill.evaluation.results)


def _is_telling(fill: Fill) -> bool:
    return any(x.value.any() for x in fill.evaluation.results)
