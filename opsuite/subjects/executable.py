"""What runs a case, taken through JAX stage by stage."""

import abc
import concurrent.futures
import contextlib
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.compiled import DEFINITION, Grid
from opsuite.cases.script import IMPORTS, module_parameters, needs_x64, render
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.internals import module_arguments
from opsuite.oracle.fills import Arrays
from opsuite.protocol.requests import CompilerOptions
from opsuite.protocol.settings import export_platform
from opsuite.subjects.refusals import blaming_only_xla

FILENAME = "<opsuite case>"
Results = list[np.ndarray]


class Executable(abc.ABC):
    """`lower`, `compile` and `results` are called in this order, inside `defined`."""

    idle = False
    """Whether it has a target, and has not called that so far."""

    def defined(self, arrays: Arrays) -> contextlib.AbstractContextManager[None]:
        """With the constants in `arrays`."""
        return contextlib.nullcontext()

    def lower(self, arrays: Arrays) -> None:  # noqa: B027
        """A module is lowered already."""

    @abc.abstractmethod
    def stablehlo(self) -> str: ...

    def hlo(self) -> str:
        return ""

    def export(self, arrays: Arrays, platform: str) -> Any:
        """In place of all the rest: the results' shapes and dtypes, after lowering for `platform`."""
        raise NotImplementedError("a module is lowered already")

    @abc.abstractmethod
    def compile(self) -> None: ...

    def compile_with(self, options: CompilerOptions) -> str:
        """With further options, if it can take any. It then returns the optimised module."""
        self.compile()
        return ""

    @abc.abstractmethod
    def results(self, arrays: Arrays) -> list[Results]:
        """The results from each thread and device that the case asks for, and from any replica that differs."""

    def returned(self, arrays: Arrays) -> list[list[Any]]:
        """The results from each thread and device, left where they are. The arrays may lie on the device too."""
        return self.results({name: np.asarray(array) for name, array in arrays.items()})

    def scratch_bytes(self) -> int:
        """Once compiled: the memory that a call takes beyond its arguments and results, as far as that is known."""
        return 0

    def entry(self, arrays: Arrays) -> tuple[Any, list[np.ndarray]]:
        """Once compiled: XLA's executable, and the array for each parameter of its module."""
        raise NotImplementedError

    def line_that_raised(self, error: BaseException) -> str | None:
        """The script's line, if the error came from the script itself and not from anything that it called."""
        return None


class _Watched:
    """The `target` of a script. It adds no frame to a traceback."""

    def __init__(self, members: Mapping[str, Any], executable: Executable):
        self._members = members
        self._executable = executable

    def __getattr__(self, name: str) -> Any:
        self._executable.idle = False
        return self._members[name]


class CaseExecutable(Executable):
    """Executes the text that a reproducer prints."""

    def __init__(self, case: Case, members: Mapping[str, Any] | None = None, options: CompilerOptions | None = None):
        """`members` are the target's, and `options` go to the compiler."""
        self._case = case
        self._script = render(case.plan, members or (), options)
        self._source = f"{IMPORTS}\n{self._script.definitions}"
        self._eager = case.context.eager and not options
        self._names: dict[str, Any] = {"target": _Watched(members or {}, self)}
        self._arguments = compile(f"[{', '.join(self._script.arguments)}]", FILENAME, "eval")
        self._lowered: Any = None
        self._run: Any = None
        self.idle = bool(members)

    @contextlib.contextmanager
    def defined(self, arrays: Arrays) -> Iterator[None]:
        with in_64_bit_mode(needs_x64(self._case.plan)):
            self._names.update(arrays)
            exec(compile(self._source, FILENAME, "exec"), self._names)
            self._run = self._names["run"]
            with self._scope():
                yield

    def _scope(self) -> Any:
        if not self._script.scope:
            return contextlib.nullcontext()
        return eval(compile(self._script.scope, FILENAME, "eval"), self._names)

    def _place(self, arrays: Arrays) -> list[Any]:
        return list(eval(self._arguments, self._names | dict(arrays)))

    def _jitted(self) -> Any:
        return jax.jit(self._names["run"]) if self._eager else self._names["run"]

    def lower(self, arrays: Arrays) -> None:
        self._lowered = self._jitted().lower(*self._place(arrays))

    def stablehlo(self) -> str:
        return self._lowered.as_text()

    def hlo(self) -> str:
        return self._lowered.as_text("hlo")

    def export(self, arrays: Arrays, platform: str) -> Any:
        from jax import export

        return export.export(self._jitted(), platforms=[export_platform(platform)])(*self._place(arrays)).out_avals

    def compile(self) -> None:
        self._run = self._lowered.compile()

    def compile_with(self, options: CompilerOptions) -> str:
        self._run = self._lowered.compile(dict(options))
        return self._run.as_text() or ""

    def line_that_raised(self, error: BaseException) -> str | None:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.endswith("deprecations.py")]
        last = frames[-1]
        return self._source.splitlines()[(last.lineno or 1) - 1] if last.filename == FILENAME else None

    def scratch_bytes(self) -> int:
        analysis = self._run.memory_analysis() if isinstance(self._run, jax.stages.Compiled) else None
        return getattr(analysis, "temp_size_in_bytes", 0)

    def results(self, arrays: Arrays) -> list[Results]:
        return [variant for results in self.returned(arrays) for variant in fetched(tuple(results))]

    def returned(self, arrays: Arrays) -> list[list[Any]]:
        context = self._case.context
        if context.threads == 1 and not context.every_device:
            try:
                return [_listed(self._run(*self._place(arrays)))]
            except ValueError as error:
                # A function compiled ahead of time refuses arguments that `jit`, as users call it, would convert.
                if "was compiled for input" not in str(error):
                    raise
                self._run = self._names["run"]
                return [_listed(self._run(*self._place(arrays)))]

        def once(device: Any) -> list[Any]:
            with jax.default_device(device), self._scope():
                return jax.block_until_ready(_listed(self._names["run"](*self._place(arrays))))

        devices = jax.local_devices() if context.every_device else [jax.config.jax_default_device]
        with concurrent.futures.ThreadPoolExecutor(context.threads) as threads:
            return list(threads.map(once, devices * context.threads))

    def entry(self, arrays: Arrays) -> tuple[Any, list[np.ndarray]]:
        passed = [arrays[name] for name in self._case.plan.parameters]
        sources = module_arguments(self._lowered, range(len(passed)))
        return self._run.runtime_executable(), [passed[x] if isinstance(x, int) else np.asarray(x) for x in sources]


class ModuleExecutable(Executable):
    """Hands XLA the text of a module."""

    def __init__(self, case: Case, text: str, options: CompilerOptions):
        self._case = case
        self._text = text
        self._options = options

    def defined(self, arrays: Arrays) -> contextlib.AbstractContextManager[None]:
        return in_64_bit_mode(True)

    def stablehlo(self) -> str:
        return self._text

    def compile(self) -> None:
        names: dict[str, Any] = {}
        with blaming_only_xla():
            exec(compile(f"{IMPORTS}\n{DEFINITION}", FILENAME, "exec"), names)
            self._executable, self._run = names["compiled"](self._text, *Grid.declared_in(self._text), **self._options)

    def entry(self, arrays: Arrays) -> tuple[Any, list[np.ndarray]]:
        return self._executable, [arrays[name] for name in module_parameters(self._case.plan, self._text)]

    def results(self, arrays: Arrays) -> list[Results]:
        shapes = [node.type.shape for node in self._case.plan.forward.outputs]
        with blaming_only_xla():
            return fetched(self._run(*self.entry(arrays)[1], shapes=shapes))


def _listed(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, tuple) else [returned]


def fetched(returned: Any) -> list[Results]:
    """The results, and then what they are on each device that has another replica of some."""
    arrays = _listed(returned)
    results = [np.asarray(array) for array in arrays]
    others: dict[Any, Results] = {}
    for index, (array, whole) in enumerate(zip(arrays, results)):
        shards = getattr(array, "addressable_shards", [])
        if len(shards) == 1:
            continue
        for shard in shards:
            replica = np.asarray(shard.data)
            if replica.tobytes() != whole[shard.index].tobytes() and replica.shape == whole[shard.index].shape:
                variant = others.setdefault(shard.device, list(results))
                variant[index] = whole.copy()
                variant[index][shard.index] = replica
    return [results, *others.values()]
