"""A user's kernel, with a reference of its own."""

import ast
import contextlib
import dataclasses
import functools
import inspect
import linecache
import re
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.script import Script
from opsuite.errors import CaseError, InputError, UserCodeError
from opsuite.importer import calling
from opsuite.ops.kernel.declarations import annotated_shapes, named_by, parameters_of, signature_of
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Argument, Signature
from opsuite.ops.kernel.step import Reference
from opsuite.oracle.fills import Fills, small_recipe
from opsuite.oracle.kernels import KernelFills
from opsuite.program.promises import Device
from opsuite.program.types import Type
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.target import Target
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.results.symptoms import first_line
from opsuite.subjects.base import Subject
from opsuite.subjects.executable import Executable
from opsuite.subjects.functions import functions_in, own_functions_in
from opsuite.subjects.kernel_examples import declared, has_examples
from opsuite.subjects.kernel_executable import Explained, KernelExecutable, interpreting
from opsuite.subjects.kernel_supplement import supplement_of

_NAMES = ("kernel", "reference")
_LIBRARIES = re.compile(r"/jax/_src/|/numpy/|/jaxlib/")
_REMEMBERED = 64
_SPELT_OUT = 16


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
        self._supplement = supplement_of(module)
        self.signature = self._supplement.signature or signature_of(module, self.place)
        self.caveats = (*self._supplement.caveats, *_caveats_of_scaling(self.signature))
        self.domain = self._declared_domain()
        self.members = {"kernel": module.kernel}
        if getattr(module, "prepare", None):
            self.members["prepare"] = module.prepare
            self.may_be_sampled = False
        if self.signature.objects:
            self.members["OPTIONS"] = module.OPTIONS

    def _declared_domain(self) -> Domain:
        given = dict(getattr(self._module, "DOMAIN", None) or {})
        own = {key: value for key, value in given.items() if key not in ("sizes", "multiple")}
        try:
            domain = Domain.from_json({"dtypes": ["float32"], "contexts": []} | own, further_keys=["sizes"])
        except InputError as error:
            raise InputError(f"{self.place('DOMAIN')}: DOMAIN: {error}") from None
        # Gradients are checked where GRADIENTS asks for them.
        return dataclasses.replace(domain, ops=["kernel"], where={"derivative": False, **domain.where})

    @classmethod
    def of(cls, target: Target, namespace: Any) -> Self | None:
        missing = [name for name in _NAMES if not hasattr(namespace, name)]
        declares = hasattr(namespace, "ARGS")
        if missing and declares and not functions_in(namespace):
            raise InputError(f"{target.shown}: a kernel file defines {cls.defines}, and it has no `{missing[0]}`")
        # A target with functions of `jax.lax` may well call its Pallas body `kernel`.
        if missing or (own_functions_in(namespace) and not declares):
            return None
        if has_examples(namespace) and not declares and not annotated_shapes(namespace):
            namespace = declared(namespace, namespace, target.shown, None)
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
        given = case.geometry
        if not isinstance(given, Kernel):
            return Outcome("unsupported", f"the target does not take operator {case.op}")
        try:
            geometry = given.under(self.signature)
            reference = self._reference(geometry, case.dtype)
            case = dataclasses.replace(case, geometry=dataclasses.replace(geometry, reference=reference))
        except CaseError as error:
            return Outcome("unsupported", str(error))
        except UserCodeError:
            if given.scaled_down and given.restores_a_size:
                return Outcome("unsupported", "the reference does not take the example with only some axes scaled down")
            raise
        if reason := self.domain.excludes(case):
            return Outcome("unsupported", f"the target does not take {reason}")
        return case

    def fills(self, case: Case, device: Device) -> Fills:
        fills = KernelFills(case, device, self._supplement.prepare_binding)
        fills.add_example(self.example(case))
        return fills

    def example(self, case: Case) -> Sequence[np.ndarray]:
        return () if case.kinds else self._supplement.example_values

    def estimates(self, case: Case) -> bool:
        return isinstance(case.geometry, Kernel) and bool(
            case.geometry.reference and case.geometry.reference.is_estimated
        )

    def executable(self, case: Case, options: CompilerOptions) -> Executable:
        if self.is_only_lowered:
            return super().executable(case, options)
        return KernelExecutable(case, self.members, options, self._supplement.interpret_mode)

    def script(self, case: Case, outcome: Outcome, module: str) -> Script:
        if self.is_only_lowered:
            script = super().script(case, outcome, module)
        else:
            executable = KernelExecutable(case, self.members, outcome.options, self._supplement.interpret_mode)
            script = executable.for_a_reproducer()
        lines = filter(None, [self._supplement.binding, script.definitions])
        return dataclasses.replace(script, definitions="\n".join(lines))

    def explained(self, error: BaseException, stage: str) -> Outcome | None:
        return error.outcome if isinstance(error, Explained) else None

    def refuses(self, error: BaseException, stage: str) -> bool:
        """Whether the kernel's own code raised it on purpose, and not JAX, NumPy or Python in that code's stead."""
        if stage != "tracing" or not isinstance(error, ValueError | AssertionError):
            return False
        last = traceback.extract_tb(error.__traceback__)[-1]
        return not _LIBRARIES.search(Path(last.filename).as_posix()) and _is_raising(last)

    def _read(self, geometry: Kernel, dtype: str) -> Reference:
        specs = geometry.arguments(dtype)

        def drawn(seed: int) -> list[np.ndarray]:
            return [small_recipe(spec, seed, 3).array(spec) for spec in specs]

        sample = drawn(0)
        arguments = self.signature.arguments
        prepare = None
        if "prepare" in self.members:
            prepare = calling.prepared(self._function("prepare", geometry, arguments), sample)
            sample = list(prepare.arrays(sample))
            arguments = self._prepared(prepare.types)
        gradient = geometry.gradient_slot
        if gradient is not None and len(arguments) != len(specs):
            raise InputError(f"{self.place('prepare')}: with GRADIENTS, prepare must return as many arrays as it takes")
        kernel = functools.partial(self._module.kernel, **self._options(geometry.options))
        function = self._function("reference", geometry, arguments)
        tables = [slot for slot, argument in enumerate(arguments) if argument.indexes or argument.unused == "wild"]
        # It may trace the kernel, and `jit` would remember a trace that is not interpreted.
        with contextlib.nullcontext() if self.is_only_lowered else interpreting([]):
            reference = calling.reference_of(function, sample, gradient, tables, dtype, kernel)
        if reference.needs_values:
            for other in map(drawn, (1, 2)):
                calling.try_on(reference, prepare.arrays(other) if prepare else other)
        if not prepare:
            return reference
        options = tuple(named_by(self._module.prepare, geometry.options))
        return dataclasses.replace(reference, prepare=prepare, prepared=arguments, prepare_options=options)

    def _prepared(self, types: Sequence[Type]) -> tuple[Argument, ...]:
        """They have the names of the drawn arguments if they are as many, and else those of the kernel's parameters."""
        drawn = {argument.name: argument for argument in self.signature.arguments}
        names = list(drawn) if len(drawn) == len(types) else parameters_of(self._module.kernel)[: len(types)]
        if len(names) < len(types) or set(names) & set(self.signature.options):
            names = [f"a{slot}" for slot in range(len(types))]
        arguments = []
        for name, type in zip(names, types):
            shape = " ".join(map(str, type.shape))
            own = drawn.get(name, Argument(name, shape))
            unused = None if own.unused == "wild" and type.kind not in ("int", "uint") else own.unused
            arguments.append(Argument(name, shape, type.dtype, scale=own.scale, unused=unused))
        return tuple(arguments)

    def _options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """With each object in place of its word."""
        return {
            name: self._module.OPTIONS[name][self.signature.options[name].index(value)]
            if name in self.signature.objects
            else value
            for name, value in options.items()
        }

    def _function(self, name: str, geometry: Kernel, arguments: Sequence[Argument]) -> calling.Function:
        function = getattr(self._module, name)

        def blamed(error: Exception, arrays: Sequence[np.ndarray]) -> UserCodeError:
            given = ", ".join(f"{x.name}: {_described(array)}" for x, array in zip(arguments, arrays))
            cause = str(error)
            if isinstance(error, NameError | AttributeError | ImportError):
                cause = first_line(error)
            elif not isinstance(error, InputError):
                cause = f"{first_line(error).rstrip('.')}. If it need not take these, DOMAIN or `prepare` can say so"
            subject = "the reference" if name == "reference" else name
            return UserCodeError(f"{self._line_of(name, error)}: {subject} fails on ({given}): {cause}")

        return calling.Function(
            functools.partial(function, **self._options(named_by(function, geometry.options))), blamed
        )

    def _line_of(self, name: str, error: BaseException) -> str:
        """The last one of the function's own file that ran."""
        code = getattr(inspect.unwrap(getattr(self._module, name)), "__code__", None)
        own = getattr(self._module, "__file__", None) or code and code.co_filename
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        place = self.place(name)
        return f"{place.rpartition(':')[0] or place}:{lines[-1]}" if lines else place


def _caveats_of_scaling(signature: Signature) -> list[str]:
    if not signature.example:
        return []
    least = signature.least(signature.simplest_options)
    changes = ", ".join(f"{size:,} to {least[name]:,}" for name, size in signature.example.sizes.items())
    return [f"some cases scale the example's axes down, from {changes}"]


def _described(array: np.ndarray) -> str:
    """A few lengths or indices are spelt out."""
    type = calling.type_of(array)
    return f"{type} = {array.tolist()}" if not type.inexact and type.size <= _SPELT_OUT else str(type)


def _is_raising(frame: traceback.FrameSummary) -> bool:
    """Whether it stopped in a `raise` or an `assert`. Code that has no source is taken to have meant it."""
    source = "".join(linecache.getlines(frame.filename))
    if not source or not frame.lineno:
        return True
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise | ast.Assert))
    return any(node.lineno <= frame.lineno <= (node.end_lineno or node.lineno) for node in statements)
