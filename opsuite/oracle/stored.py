"""A fill as a finding keeps it: the recipe of each input, from which its data is made again."""

import dataclasses

import numpy as np

from opsuite.errors import CaseError
from opsuite.oracle.data import Recipe
from opsuite.program.types import Input


@dataclasses.dataclass(frozen=True)
class StoredInput:
    name: str
    recipe: Recipe | None = None
    """None where the input takes the case's own given values."""


@dataclasses.dataclass(frozen=True)
class StoredFill:
    name: str
    inputs: tuple[StoredInput, ...] = ()


def checked_array(recipe: Recipe, spec: Input) -> np.ndarray:
    """The data of a recipe that was read from a file. Raises `CaseError` if it does not fit the input."""
    try:
        recipe.check(spec)
        with np.errstate(divide="raise"):
            array = recipe.array(spec)
    except (CaseError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise CaseError(f"the stored {recipe.kind} recipe does not fit the input {spec.name}: {error}") from None
    if (array.shape, array.dtype.name) != (spec.type.shape, spec.type.dtype):
        raise CaseError(f"the stored {recipe.kind} recipe does not give the {spec.type} of the input {spec.name}")
    return array
