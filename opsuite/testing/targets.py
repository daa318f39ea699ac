"""Names a Python object so that a worker can load it."""

import contextlib
import functools
import hashlib
import inspect
import io
import os
import re
import sys
import tempfile
import types
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from opsuite.errors import InputError
from opsuite.protocol.target import Target
from opsuite.testing.function_source import is_library, source_of

_fingerprints: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def importable_name(target: Any) -> str | None:
    """What `--target` would take, if the target is a path, a name or an imported module."""
    if isinstance(target, str | os.PathLike):
        return os.fspath(target)
    file = getattr(target, "__file__", None)
    if not (isinstance(target, types.ModuleType) and file):
        return None
    return target.__name__ if target.__package__ and target.__name__ != "__main__" else file


def label(target: Any) -> str:
    """What findings are recorded under: the same whether the file runs as a script or under pytest."""
    target = _unwrapped(target)
    name = getattr(target, "__qualname__", None) or getattr(target, "__name__", type(target).__qualname__)
    file = getattr(inspect.getmodule(target), "__file__", None)
    return ".".join(re.findall(r"\w+", f"{Path(file).stem if file else ''}.{name.replace('<locals>', '')}"))[-200:]


def pickled(target: Any) -> Target:
    """A file that holds the target. Targets that pickle alike get the same file, and so share a worker."""
    data = dumps(target)
    made = _place(target, hashlib.sha256(data).hexdigest(), "pickle")
    if not Path(made.name).exists():
        Path(made.name).write_bytes(data)
    return made


def described(target: Any) -> Target:
    """A name for a target that stays in this process. No such file exists."""
    return _place(target, "here" + _fingerprint(target), "object")


def _place(target: Any, digest: str, form: Literal["pickle", "object"]) -> Target:
    """Beside it goes the target's source, for reproducers, where that can be had."""
    path = Path(_folder().name, digest[:20], f"{label(target)}.pickle")
    made = Target(str(path), form)
    if not path.parent.exists():
        from opsuite.subjects.loading import subject_of  # A test that names its target has no need of JAX.

        source = source_of(subject_of(made, target).members)
        path.parent.mkdir()
        if source:
            path.with_suffix(".source").write_text(source)
    return made


def _fingerprint(target: Any) -> str:
    """The same for a closure that a test makes anew for each example, and for one object whose state changes."""
    owner = getattr(target, "__self__", target)
    with contextlib.suppress(KeyError, TypeError):
        return _fingerprints[owner]
    try:
        digest = hashlib.sha256(dumps(target)).hexdigest()
    except InputError:
        digest = "unpicklable"
    with contextlib.suppress(TypeError):  # Not every object can be hashed and weakly referenced.
        _fingerprints[owner] = digest
    return digest


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="opsuite-")


def _unwrapped(target: Any) -> Any:
    return _unwrapped(target.func) if isinstance(target, functools.partial) else target


def dumps(value: Any, target: Any = None, reduced: Callable[[Any], Any] = lambda _: NotImplemented) -> bytes:
    """By value where that works, since a worker may be unable to import a test file, or see it in another state.

    `target` is the user's code within `value`, and `reduced` may say how an object is pickled.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            return super().reducer_override(item) if (own := reduced(item)) is NotImplemented else own

    def pickled() -> bytes:
        Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()

    target = value if target is None else target
    parts = [target, *getattr(target, "__dict__", {}).values()]
    names = {getattr(_unwrapped(part), "__module__", None) for part in parts}
    names -= cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack, contextlib.suppress(Exception):
        for module in (
            sys.modules[name] for name in names if name in sys.modules and not is_library(sys.modules[name])
        ):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return pickled()
    try:
        return pickled()
    except Exception as error:
        raise InputError(
            f"the target {label(target)} cannot be sent to a worker: {error}. "
            "Put it in a file of its own, or pass in_process=True."
        ) from None
