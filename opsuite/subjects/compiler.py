"""A compiler that takes the text of a StableHLO module."""

import dataclasses
import functools
import subprocess
import typing
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jaxlib.mlir.dialects import stablehlo

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.script import Script, for_compiler, parameters_of
from opsuite.errors import InputError
from opsuite.importer import writing
from opsuite.importer.parsing import parsed
from opsuite.internals import module_arguments
from opsuite.ops import BUILT_IN
from opsuite.oracle.fills import Arrays
from opsuite.program.assumptions import Hardware
from opsuite.program.promises import Device
from opsuite.program.records import as_list
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.subjects.base import Subject, declared_domain
from opsuite.subjects.executable import CaseExecutable, Executable, Results

Compile = Callable[[str], Callable[[list[np.ndarray]], Any]]
"""From a module to a function from its inputs to its outputs."""
# The other contexts are JAX's own work, or the runtime's.
OF_ONE_MODULE = Domain(
    ops=BUILT_IN,
    contexts=["constants", "transforms", "neighbours", "precision", "doors"],
    where={"eager": False, "compiler_setting": False},
)


class Compiler(Subject):
    precedence = 2
    defines = "`compile_stablehlo` or `run_stablehlo`"
    traits = Traits(uses_xla=False, varies_settings=False)

    def __init__(self, target: Target, namespace: Any, name: str):
        self._namespace = namespace
        self.members = {name: getattr(namespace, name)}
        self.domain = declared_domain(target, namespace) & OF_ONE_MODULE
        self._hardware = getattr(namespace, "HARDWARE", None)
        if self._hardware not in (None, *typing.get_args(Hardware)):
            choices = ", ".join(typing.get_args(Hardware))
            raise InputError(f"the target {target.shown} has HARDWARE = {self._hardware!r:.40}; choose from {choices}")
        if callable(version := getattr(namespace, "version", None)):
            self.version = str(version())

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        for name in ("compile_stablehlo", "run_stablehlo"):
            if callable(getattr(namespace, name, None)):
                return cls(target, namespace, name)
        return None

    def oracle_device(self, device: Device) -> Device:
        """It need not be XLA, and runs on JAX's own hardware unless it names another."""
        hardware = self._hardware or device.hardware
        return dataclasses.replace(super().oracle_device(device), platform="plugin", hardware=hardware)

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return CompilerExecutable(case, self._compiled)

    def may_cause(self, error: BaseException, stage: str) -> bool:
        """What it raises while it compiles names a check of its own, unless that only says that a command failed."""
        return stage == "running" or isinstance(error, subprocess.SubprocessError)

    def script(self, case: Case, outcome: Outcome, module: str) -> Script:
        if not module:  # JAX cannot lower the case.
            return super().script(case, outcome, module)
        return for_compiler(case.plan, module, self.members)

    def commands(self, inputs: list[np.ndarray] | None) -> str:
        commands = getattr(self._namespace, "commands", None)
        return commands(inputs) if commands else ""

    def _compiled(self, text: str) -> Callable[[list[np.ndarray]], Any]:
        if "compile_stablehlo" in self.members:
            return self.members["compile_stablehlo"](text)
        return functools.partial(self.members["run_stablehlo"], text)


class CompilerExecutable(CaseExecutable):
    """Without a compiler it only lowers. The module takes every parameter of the case, and holds its constants."""

    def __init__(self, case: Case, compiler: Compile | None = None):
        super().__init__(case)
        self._compiler = compiler
        self._text = ""

    def lower(self, arrays: Arrays) -> None:
        plan = self._case.plan
        if not (text := plan.geometry.module):
            function = jax.jit(self._names[f"f{len(plan.wrappers) or ''}"], keep_unused=True)
            # JAX has no special rule for a platform that it does not know.
            lowered = function.trace(*(inputs := self.entry(arrays)[1])).lower(lowering_platforms=("plugin",))
            text = writing.with_constants(lowered.as_text(), module_arguments(lowered, range(len(inputs))))
        self._text = _without_chlo(text) if "chlo." in text else text

    def stablehlo(self) -> str:
        return self._text

    def hlo(self) -> str:
        return ""

    def compile(self) -> None:
        assert self._compiler
        self._run = self._compiler(self._text)

    def entry(self, arrays: Arrays) -> tuple[Any, list[np.ndarray]]:
        return None, [np.asarray(arrays[name], order="C") for name in parameters_of(self._case.plan)]

    def returned(self, arrays: Arrays) -> list[Results]:
        returned = self._run([array.copy() for array in self.entry(arrays)[1]])  # It may overwrite them.
        return [[np.asarray(array) for array in as_list(returned)]]


@functools.cache
def _register_passes() -> None:
    stablehlo.register_stablehlo_passes()


def _without_chlo(text: str) -> str:
    """JAX leaves some functions in a dialect of its own, which a compiler need not know."""
    from jaxlib.mlir import passmanager  # An old jaxlib lacks it.

    _register_passes()
    with parsed(text) as module:
        passmanager.PassManager.parse("builtin.module(func.func(chlo-legalize-to-stablehlo))").run(module.operation)
        return str(module.operation.get_asm(enable_debug_info=False))
