"""A user's kernel, with a reference of its own."""

import ast
import dataclasses
import functools
import inspect
import linecache
import re
import traceback
from pathlib import Path
from typing import Any, Self

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError, InputError
from opsuite.importer import references
from opsuite.ops.kernel.declarations import signature_of
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Signature
from opsuite.ops.kernel.step import Reference
from opsuite.program.types import Type
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.results.symptoms import first_line
from opsuite.subjects.base import Subject
from opsuite.subjects.functions import functions_in, own_functions_in

_NAMES = ("kernel", "reference")
_LIBRARIES = re.compile(r"/jax/_src/|/numpy/|/jaxlib/")
_REMEMBERED = 256


class KernelFile(Subject):
    precedence = 3
    defines = "`kernel` and `reference`"
    traits = Traits(varies_settings=False, is_users_code=True, declares_its_cases=True)
    measures = True
    without_data = "the reference loops for too long, or is finite on no data"
    signature: Signature

    def __init__(self, module: Any, name: str):
        self._module = module
        self._name = name
        self._reference = functools.lru_cache(_REMEMBERED)(self._read)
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
        self.members = {"kernel": module.kernel}
        if self.signature.objects:
            self.members["OPTIONS"] = module.OPTIONS

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        missing = [name for name in _NAMES if not hasattr(namespace, name)]
        declares = hasattr(namespace, "ARGS")
        if missing and declares and not functions_in(namespace):
            raise InputError(f"{target.shown}: a kernel file defines {cls.defines}, and it has no `{missing[0]}`")
        # A target with functions of `jax.lax` may well call its Pallas body `kernel`.
        if missing or (own_functions_in(namespace) and not declares):
            return None
        return cls(namespace, target.shown)

    def place(self, name: str) -> str:
        """The file and the line that bind a name."""
        if file := getattr(self._module, "__file__", None):
            for node in reversed(ast.parse("".join(linecache.getlines(file))).body):
                stored = (x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
                if name in ([node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else stored):
                    return f"{self._name}:{node.lineno}"
        code = getattr(inspect.unwrap(getattr(self._module, name, None)), "__code__", None)  # type: ignore[arg-type]
        return f"{code.co_filename}:{code.co_firstlineno}" if code and not file else self._name

    def bound(self, case: Case) -> Case | Outcome:
        """The case runs on what the kernel declares now."""
        if not isinstance(case.geometry, Kernel):
            return Outcome("unsupported", f"the target does not take operator {case.op}")
        try:
            geometry = case.geometry.under(self.signature)
            types = tuple(spec.type for spec in geometry.arguments(case.dtype))
            reference = self._reference(types, geometry.gradient_slot)
            case = dataclasses.replace(case, geometry=dataclasses.replace(geometry, reference=reference))
        except CaseError as error:
            return Outcome("unsupported", str(error))
        if reason := self.domain.excludes(case):
            return Outcome("unsupported", f"the target does not take {reason}")
        return case

    def refuses(self, error: BaseException, stage: str) -> bool:
        """Whether the kernel's own code raised it on purpose, and not JAX, NumPy or Python in that code's stead."""
        if stage != "tracing" or not isinstance(error, ValueError | AssertionError):
            return False
        last = traceback.extract_tb(error.__traceback__)[-1]
        return not _LIBRARIES.search(Path(last.filename).as_posix()) and _is_raising(last)

    def _read(self, types: tuple[Type, ...], gradient: int | None) -> Reference:
        try:
            return references.read(self._module.reference, types, gradient)
        except CaseError:
            raise
        except InputError as error:
            cause = str(error)
            line = self._line_of(error)
        except Exception as error:
            cause = f'{first_line(error)}. If it need not take these, DOMAIN["sizes"] can say so'
            line = self._line_of(error)
        given = ", ".join(f"{x.name}: {type}" for x, type in zip(self.signature.arguments, types))
        raise InputError(f"{line}: the reference fails on ({given}): {cause}")

    def _line_of(self, error: BaseException) -> str:
        """The last one of the reference's own file that ran."""
        code = getattr(inspect.unwrap(self._module.reference), "__code__", None)
        own = getattr(self._module, "__file__", None) or code and code.co_filename
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        place = self.place("reference")
        return f"{place.rpartition(':')[0] or place}:{lines[-1]}" if lines else place


def _is_raising(frame: traceback.FrameSummary) -> bool:
    """Whether it stopped in a `raise` or an `assert`. Code that has no source is taken to have meant it."""
    source = "".join(linecache.getlines(frame.filename))
    if not source or not frame.lineno:
        return True
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise | ast.Assert))
    return any(node.lineno <= frame.lineno <= (node.end_lineno or node.lineno) for node in statements)
