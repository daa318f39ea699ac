"""A target that defines a kernel and its reference."""

import ast
import dataclasses
import dis
import inspect
import linecache
import re
import traceback
from pathlib import Path
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError, InputError
from opsuite.ops.kernel.declarations import signature_of
from opsuite.ops.kernel.geometry import Kernel
from opsuite.results.symptoms import first_line

KERNEL_NAMES = ("kernel", "reference")
# What a kernel raises for a combination that it does not take, besides `NotImplementedError`.
_REFUSALS = (ValueError, AssertionError)


class KernelFile:
    def __init__(self, module: Any, name: str):
        self._module, self._name = module, name
        # The words for objects among the options may change on their way through a pickle.
        self.signature = getattr(module, "_signature", None) or signature_of(module, self.place)
        declared = dict(getattr(module, "DOMAIN", None) or {})
        try:
            own = {key: value for key, value in declared.items() if key not in ("sizes", "multiple")}
            domain = Domain.from_json({"dtypes": ["float32"], "contexts": []} | own)
        except InputError as error:
            raise InputError(
                f"{self.place('DOMAIN')}: DOMAIN: {str(error).replace(', where', ', where, sizes')}"
            ) from None
        # Gradients are checked where GRADIENTS asks for them.
        self.domain = dataclasses.replace(domain, ops=["kernel"], where={"derivative": False, **domain.where})

    def place(self, name: str) -> str:
        """The file and the line that bind a name."""
        if file := getattr(self._module, "__file__", None):
            for node in reversed(ast.parse("".join(linecache.getlines(file))).body):
                stored = (x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
                if name in ([node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else stored):
                    return f"{self._name}:{node.lineno}"
        code = getattr(inspect.unwrap(getattr(self._module, name, None)), "__code__", None)  # type: ignore[arg-type]
        return f"{code.co_filename}:{code.co_firstlineno}" if code and not file else self._name

    def bound(self, case: Case) -> Case:
        """The case with its reference. Raises `CaseError` if the kernel does not take it, as it is declared now."""
        from opsuite.importer import references

        assert isinstance(case.geometry, Kernel)
        geometry = case.geometry.under(self.signature)
        types = [spec.type for spec in geometry.arguments(case.dtype)]
        try:
            reference = references.read(self._module.reference, types, geometry.gradient_slot)
        except CaseError:
            raise
        except Exception as error:
            given = ", ".join(f"{x.name}: {type}" for x, type in zip(self.signature.arguments, types))
            cause = str(error) if isinstance(error, InputError) else first_line(error)
            hint = "" if isinstance(error, InputError) else '. If it need not take these, DOMAIN["sizes"] can say so'
            raise InputError(f"{self._line_of(error)}: the reference fails on ({given}): {cause}{hint}") from None
        return dataclasses.replace(case, geometry=dataclasses.replace(geometry, reference=reference))

    def _line_of(self, error: BaseException) -> str:
        """The last one of the reference's own file that ran."""
        code = getattr(inspect.unwrap(self._module.reference), "__code__", None)
        own = getattr(self._module, "__file__", None) or code and code.co_filename
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        place = self.place("reference")
        return f"{place.rpartition(':')[0] or place}:{lines[-1]}" if lines else place


def is_refusal(error: BaseException) -> bool:
    """Whether the kernel's own code raised it on purpose, and not JAX or NumPy in that code's stead."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or not isinstance(error, _REFUSALS):
        return False
    code = last.tb_frame.f_code
    at_raise = code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return at_raise and not re.search(r"/jax/_src/|/numpy/|/jaxlib/", Path(code.co_filename).as_posix())
