"""A case as plain StableHLO, and its run on a compiler that takes such text."""

import functools
import types
from typing import Any

import jax
import numpy as np
from jaxlib.mlir import passmanager
from jaxlib.mlir.dialects import stablehlo

from opsuite.cases.case import Case
from opsuite.cases.script import parameters_of
from opsuite.importer import writing
from opsuite.importer.parsing import parsed
from opsuite.importer.tracing import module_arguments
from opsuite.oracle.fills import Arrays
from opsuite.subjects.executable import Executable, Results
from opsuite.subjects.target import Compiler


class CompilerExecutable(Executable):
    """Without a compiler it only lowers. The module takes every parameter of the case, and holds its constants."""

    def __init__(self, case: Case, compiler: Compiler | None = None):
        super().__init__(case, None)
        self._compiler, self.text = compiler, ""

    def lower(self, arrays: Arrays) -> Any:
        plan = self._case.plan
        if not (text := plan.geometry.module):
            function = jax.jit(self._names[f"f{len(plan.wrappers) or ''}"], keep_unused=True)
            # JAX has no special rule for a platform that it does not know.
            lowered = function.trace(*(inputs := self.entry(arrays)[1])).lower(lowering_platforms=("plugin",))
            text = writing.with_constants(lowered.as_text(), module_arguments(lowered, range(len(inputs))))
        self.text = _without_chlo(text) if "chlo." in text else text
        return types.SimpleNamespace(as_text=lambda dialect=None: "" if dialect else self.text)

    def compile(self) -> None:
        assert self._compiler
        self._run = self._compiler(self.text)

    def entry(self, arrays: Arrays) -> tuple[Any, list[np.ndarray]]:
        return None, [np.asarray(arrays[name], order="C") for name in parameters_of(self._case.plan)]

    def results(self, arrays: Arrays) -> list[Results]:
        returned = self._run([array.copy() for array in self.entry(arrays)[1]])  # It may overwrite them.
        return [[np.asarray(array) for array in (returned if isinstance(returned, list | tuple) else [returned])]]


_register_passes = functools.cache(stablehlo.register_stablehlo_passes)


def _without_chlo(text: str) -> str:
    """JAX leaves some functions in a dialect of its own, which a compiler need not know."""
    _register_passes()
    with parsed(text) as module:
        passmanager.PassManager.parse("builtin.module(func.func(chlo-legalize-to-stablehlo))").run(module.operation)
        return str(module.operation.get_asm(enable_debug_info=False))
