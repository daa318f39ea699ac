"""A whole program in a file of StableHLO or HLO."""

from pathlib import Path
from typing import Any, Self

from opsuite.cases.case import Case
from opsuite.formats.text import read_text
from opsuite.importer import admission
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.target import Target
from opsuite.subjects.executable import Executable, ModuleExecutable
from opsuite.subjects.program import WholeProgram

_LONGEST_TEXT = 1 << 31


class ModuleProgram(WholeProgram):
    def __init__(self, path: str):
        admitted = admission.of_text(path, read_text(Path(path), _LONGEST_TEXT))
        super().__init__(path, admitted, {})
        self._text = admitted.text

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        return cls(target.name) if target.form == "text" else None

    @property
    def has_all_values(self) -> bool:
        """A module with no arguments, such as a test of StableHLO's, may well mean its NaN."""
        return False

    def module(self) -> str:
        return self._text

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        return ModuleExecutable(case, self._text, options)
