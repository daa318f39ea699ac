"""Loads the code under test."""

import dataclasses
import functools
import importlib
import importlib.util
import os
import pickle
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from opsuite.cases.domain import Domain
from opsuite.compilers import SHIPPED
from opsuite.errors import InputError
from opsuite.ops import OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.results.environment import COMPILER_FUNCTIONS
from opsuite.subjects.kernel import KERNEL_NAMES, KernelFile

FUNCTIONS = sorted(
    {name for operator in OPERATORS.values() for name in operator.functions}
    | {op for op, operator in OPERATORS.items() if operator.takes_whole_target}
)
Compiler = Callable[[str], Callable[[list[np.ndarray]], Any]]
"""From a StableHLO module to a function from its inputs to its outputs."""
# The other contexts are JAX's own work, or the runtime's.
OF_ONE_MODULE = Domain(
    contexts=["constants", "transforms", "neighbours", "precision", "doors"],
    where={"eager": False, "compiler_setting": False},
)


class Target:
    """Anything with some of the functions of `jax.lax` and `jax.nn`, and perhaps a `DOMAIN`."""

    def __init__(self, module: Any, name: str):
        self.module = module
        self.kernel: KernelFile | None = None
        self.compiler: Compiler | None = None
        self.version = ""
        self.is_program = hasattr(module, "function") and hasattr(module, "args")
        """Whether it is a file for `--whole`. That stands in for nothing, but may change how JAX works."""
        if self.is_program and not any(
            getattr(getattr(module, f, None), "__module__", "jax")[:3] != "jax" for f in FUNCTIONS
        ):
            self.provided, self.domain = list[str](), Domain()
            return
        if compiling := [each for each in COMPILER_FUNCTIONS if callable(getattr(module, each, None))]:
            self.provided, function = compiling[:1], getattr(module, compiling[0])
            self.compiler = function if "compile" in compiling[0] else lambda text: functools.partial(function, text)
            self.version = str(module.version()) if callable(getattr(module, "version", None)) else ""
            self.domain = _declared(module, name) & OF_ONE_MODULE
            return
        # A function that was merely imported from JAX is not the target's own.
        self.provided = [
            name
            for name in FUNCTIONS
            if callable(function := getattr(module, name, None))
            and not (getattr(function, "__module__", "") or "").startswith(("jax._src.lax", "jax._src.nn"))
        ]
        # A target with functions of `jax.lax` may well call its Pallas body `kernel`.
        if all(hasattr(module, each) for each in KERNEL_NAMES) and (hasattr(module, "ARGS") or not self.provided):
            self.kernel, self.provided = KernelFile(module, name), ["kernel"]
            self.domain = self.kernel.domain
            return
        self.provided = self.provided or [name for name in FUNCTIONS if callable(getattr(module, name, None))]
        if not self.provided:
            if missing := [each for each in KERNEL_NAMES if not hasattr(module, each)][: hasattr(module, "ARGS")]:
                raise InputError(
                    f"{name}: a kernel file defines `kernel` and `reference`, and it has no `{missing[0]}`"
                )
            others = "nor `kernel` and `reference`, nor `run_stablehlo`, nor `function` and `args`"
            raise InputError(f"the target {name} defines none of {', '.join(FUNCTIONS)}; {others}")
        domain = _declared(module, name)
        # Other entry points lead to JAX itself, and a kernel need not check its arguments unless it says so.
        left_out = ("doors", "invalid") if domain.contexts == CONTEXTS else ("doors",)
        self.domain = dataclasses.replace(
            domain,
            ops=[op for op in domain.ops if {op, *OPERATORS[op].functions} & set(self.provided)],
            contexts=[kind for kind in domain.contexts if kind not in left_out],
        )


def _declared(module: Any, name: str) -> Domain:
    declared = getattr(module, "DOMAIN", {})
    try:
        return declared if isinstance(declared, Domain) else Domain.from_json(declared)
    except InputError as error:
        raise InputError(f"the target {name} has a bad DOMAIN: {error}") from None


def load(name: str) -> Target:
    """From a file, a module's name, or the pickle that `check` makes of a function."""
    if name in SHIPPED:
        return Target(importlib.import_module(f"opsuite.compilers.{name}"), name)
    if name.endswith(".pickle"):
        return Target(as_module(pickle.loads(Path(name).read_bytes())), Path(name).stem)
    if not name.endswith(".py"):
        sys.path.append(os.getcwd())
        return Target(importlib.import_module(name), name)
    path = Path(name).resolve()
    spec = importlib.util.spec_from_file_location("opsuite_target" if path.stem in sys.modules else path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"the target {name} is not a file")
    sys.path.insert(0, str(path.parent))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return Target(module, name)


def as_module(target: Any) -> Any:
    """A function becomes a target under its own name if `jax.lax` has that, and else as `matmul(a, b)`."""
    if isinstance(target, types.ModuleType) or not callable(target) or any(hasattr(target, f) for f in FUNCTIONS):
        return target
    if (name := getattr(target, "__name__", "")) in (*FUNCTIONS, *COMPILER_FUNCTIONS):
        return types.SimpleNamespace(**{name: target})
    return types.SimpleNamespace(dot_general=_dot_general_of(target), DOMAIN={"ops": ["dot"], "where": _PLAIN_MATMUL})


_PLAIN_MATMUL = {"matmul": True, "mixed_result": False, "mixed_operands": False, "precision": False}


def _dot_general_of(matmul: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def dot_general(a: Any, b: Any, dimension_numbers: Any, **options: Any) -> Any:
        if (a.ndim, b.ndim, dimension_numbers) != (2, 2, (((1,), (0,)), ((), ()))) or options:
            raise NotImplementedError("a plain matmul takes two matrices and no options")
        return matmul(a, b)

    return dot_general
