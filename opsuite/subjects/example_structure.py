"""What the values of an example argument show of the other values that a kernel must take."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type

Fields = dict[str, Any]
"""Of an entry in `ARGS`."""
# A score below this hides a key.
_HIDING = -1e9
# With fewer elements, a mask has one of the patterns by chance.
_FEWEST_OF_A_PATTERN = 4


def fields_of(type: Type, value: np.ndarray | None, lengths: Sequence[int]) -> Fields | None:
    """None if it must keep its values. `lengths` are those of every argument's axes, in rising order."""
    if value is None:
        return {}
    x = value.astype(complex if type.kind == "complex" else float)
    is_diagonal = _is_square(x) and not np.tril(x, -1).any() and not np.triu(x, 1).any()
    if type.kind == "bool" or (np.array_equal(np.unique(x), [0, 1]) and not is_diagonal):
        return None if _has_a_pattern(x.real) else {"form": "mask"}
    if DTYPES[type.dtype].bits <= 8:
        return {"scale": True} if type.inexact and (x > 0).all() else {}
    if type.inexact:
        return _of_floats(x, DTYPES[type.dtype].format.roundoff)  # type: ignore[union-attr]
    # Labels and tokens lie all over an axis, in no order.
    extent = next((size for size in lengths if size > x.max()), 0)
    is_scattered = x.size >= 16 and not _is_sorted(x) and len(np.unique(x)) < x.size
    if is_scattered and 0 <= x.min() <= extent // 16 and x.max() >= extent * 7 // 8 > 0:
        return {"indexes": extent}
    return None


def _is_square(x: np.ndarray) -> bool:
    return x.ndim >= 2 and x.shape[-1] == x.shape[-2] > 1


def _is_sorted(x: np.ndarray) -> bool:
    return bool((np.diff(x.ravel()) >= 0).all())


def _has_a_pattern(mask: np.ndarray) -> bool:
    """Whether its rows are padded at one end or are one-hot, or it is causal or banded."""
    if mask.size < _FEWEST_OF_A_PATTERN or mask.min() == mask.max():
        return False
    steps = np.diff(mask)
    if mask.shape[-1] > 1 and ((steps >= 0).all() or (steps <= 0).all() or (mask.sum(-1) == 1).all()):
        return True
    return mask.ndim >= 2 and min(mask.shape[-2:]) > 1 and bool((mask[..., 1:, 1:] == mask[..., :-1, :-1]).all())


def _of_floats(x: np.ndarray, roundoff: float) -> Fields | None:
    if np.isin(x, 0).any() and ((x == 0) | (x.real <= _HIDING)).all() and x.any():
        return None
    if _is_square(x) and np.isfinite(x).all() and (x != x.flat[0]).any():
        if np.allclose(x, x.conj().swapaxes(-1, -2), 0, 4 * roundoff * abs(x).max()) and np.ptp(abs(x)) > _near(x):
            return {"form": "definite" if np.linalg.eigvalsh(x).min() > 0 else "symmetric"}
        for form, rest in (("lower", np.triu(x, 1)), ("upper", np.tril(x, -1))):
            if not rest.any():
                diagonal = np.diagonal(x, 0, -1, -2)
                return None if (diagonal == 1).all() or not diagonal.any() else {"form": form}
    if x.dtype.kind == "c" or not x.any():
        return {}
    if (x >= 0).all():
        return {"form": "positive"}
    return {"form": "negative"} if (x <= 0).all() else {}


def _near(x: np.ndarray) -> float:
    """Elements that all lie this near to each other are symmetric only by being alike."""
    return float(abs(x).max()) / 8


def as_table(value: np.ndarray, slot: int, trace: Callable[[], Any]) -> Fields | None:
    """Integers that the reference only indexes by may be any up to their greatest. `trace` gives its jaxpr."""
    if value.dtype.kind not in "iu" or value.min() < 0 or value.min() == value.max() or not (jaxpr := trace()):
        return None
    is_distinct = len(np.unique(value)) == value.size
    # Counting up is the laziest way to write a table, and promises no order.
    is_ordered = _is_sorted(value) and not np.array_equal(value.ravel(), np.arange(value.size))
    order = None
    if is_ordered:
        order = "sorted"
    elif is_distinct:
        order = "distinct"
    users: set[str] = set()
    if any(_follow(jaxpr, [place == slot for place in range(len(jaxpr.invars))], users)):
        return None
    if not users or not users <= ({"gather", "scatter"} if order == "distinct" else {"gather"}):
        return None
    return {"indexes": str(value.max() + 1), "order": order}


def _follow(jaxpr: Any, marked: Sequence[bool], users: set[str]) -> list[bool]:
    """Which results are integers worked out from the marked inputs. `users` gains the operations where those end."""
    derived = {id(x) for x, mark in zip(jaxpr.invars, marked) if mark}
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        marks = [id(x) in derived for x in equation.invars]
        if not any(marks):
            continue
        if name in ("jit", "pjit"):
            results = _follow(equation.params["jaxpr"].jaxpr, marks, users)
            derived.update(id(x) for x, mark in zip(equation.outvars, results) if mark)
        elif name.startswith(("gather", "scatter")) and not marks[0] and not any(marks[2:]):
            users.add(name.replace("-", "_").partition("_")[0])
        elif name in _OF_AN_INDEX and equation.outvars[0].aval.dtype.kind in "iub":
            derived.add(id(equation.outvars[0]))
        else:
            users.add("another")
    return [id(x) in derived for x in jaxpr.outvars]


# What JAX itself does to an index before it uses it.
_OF_AN_INDEX = ("lt", "add", "select_n", "broadcast_in_dim", "reshape", "concatenate", "convert_element_type")
