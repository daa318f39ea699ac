"""From a target's name to its subject."""

import functools
import importlib
import importlib.util
import os
import pickle
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any

from opsuite.errors import InputError
from opsuite.protocol.target import Target
from opsuite.subjects.base import Subject
from opsuite.subjects.kernel import KernelFile
from opsuite.subjects.kernel_examples import declared


def namespace_of(target: Target) -> Any:
    """Runs the target's Python, if it has any."""
    _kinds()  # An import may add a setting to JAX, which then forgets what the user's code has traced.
    match target.form:
        case "shipped":
            return importlib.import_module(f"opsuite.compilers.{target.name}")
        case "module":
            sys.path.append(os.getcwd())
            return importlib.import_module(target.name)
        case "pickle":
            return pickle.loads(Path(target.name).read_bytes())
        case "file":
            return _executed(Path(target.name).resolve(), target.name)
    return None


def subject_of(target: Target, namespace: Any) -> Subject:
    if target.reference:
        references = _executed(Path(target.reference).resolve(), target.reference)
        return KernelFile(declared(namespace, references, target.shown, target.reference), target.shown)
    # A function may be the only member of its target, under its own name.
    namespaces = [namespace]
    if callable(namespace):
        namespaces.insert(0, types.SimpleNamespace(**{getattr(namespace, "__name__", ""): namespace}))
    for each in namespaces:
        for kind in _kinds():
            if subject := kind.of(target, each):
                return subject
    wanted = "; or ".join(kind.defines for kind in _kinds() if kind.defines)
    raise InputError(f"the target {target.shown} defines none of these: {wanted}")


@functools.cache
def _kinds() -> list[type[Subject]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    kinds = [Subject]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return sorted(kinds, key=lambda kind: kind.precedence)


def _executed(path: Path, name: str) -> types.ModuleType:
    spec = importlib.util.spec_from_file_location("opsuite_target" if path.stem in sys.modules else path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"the target {name} is not a file")
    sys.path.insert(0, str(path.parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module
