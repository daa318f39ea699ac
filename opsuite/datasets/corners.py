"""One small case for each named corner of each operator."""

from opsuite.cases.case import Case
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import values
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.ops.base import Operator


def _dataset(operator: Operator) -> Dataset:
    name = f"{operator.name.replace('_', '-')}-corners"

    def build(corner: str) -> Case:
        example = operator.corners[corner]
        return Case(*(example if isinstance(example, tuple) else (example,)), label=f"{name}/{corner}")  # type: ignore[misc]

    origin = f"opsuite: each named corner of {operator.name}"
    return Dataset(name, build, values(corner=list(operator.corners)), origin=origin)


DATASETS = tuple(_dataset(OPERATORS[op]) for op in BUILT_IN)
