"""The kernels with planted mistakes, and the usual test of each."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Named
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Input
from opsuite.protocol.target import Target
from opsuite.subjects import loading

FOLDER = Path(__file__).parent / "kernels"
_PLANTED = "OPSUITE_PLANTED"


def files(only: str) -> dict[str, Path]:
    """Those under `second` were written by someone who had not seen the oracle."""
    named = {str(path.relative_to(FOLDER).with_suffix("")): path for path in FOLDER.rglob("[a-z]*.py")}
    return {name: named[name] for name in sorted(named, key=lambda name: ("/" in name, name)) if re.search(only, name)}


@contextlib.contextmanager
def planted() -> Iterator[None]:
    """For the processes that start inside it."""
    os.environ[_PLANTED] = "1"
    try:
        yield
    finally:
        del os.environ[_PLANTED]


def _loaded(path: Path) -> tuple[Any, Any]:
    """The file's module and its subject."""
    target = Target.named(str(path))
    module = loading.namespace_of(target)
    return module, loading.subject_of(target, module)


def threshold(path: Path) -> Kernel:
    """The smallest case that shows the mistake. This imports JAX."""
    module, subject = _loaded(path)
    signature = subject.signature
    stated = module.SMALLEST
    options = signature.simplest_options | {name: stated[name] for name in signature.options if name in stated}
    return Kernel(sizes_=signature.nearest(stated, options), options=options)


def usual_errors(path: Path) -> dict[str, float]:
    """For each dtype, the least `rtol` and `atol` that pass on the file's fixed shapes with normal data."""
    import jax

    module, subject = _loaded(path)
    signature = subject.signature
    random = np.random.default_rng(0)
    errors = dict.fromkeys(subject.domain.dtypes, 0.0)
    slots = [i for i, argument in enumerate(signature.arguments) if argument.name in signature.gradients]
    for dtype, (sizes, options) in ((dtype, usual) for dtype in errors for usual in module.USUAL):
        geometry = Kernel(sizes_=Named(sizes), options=Named(options), signature=signature)
        arrays = [_normal(spec, random) for spec in geometry.arguments(dtype)]

        def with_gradients(function, arrays=arrays, **options):
            def loss(*arrays):
                results = jax.tree.leaves(function(*arrays, **options))
                return sum((x * jax.random.normal(jax.random.key(0), x.shape)).sum() for x in results)

            gradients = jax.jit(jax.grad(loss, slots))(*arrays) if slots else ()
            return jax.tree.leaves([jax.jit(lambda *arrays: function(*arrays, **options))(*arrays), gradients])

        for got, want in zip(with_gradients(module.kernel, **options), with_gradients(module.reference)):
            got = np.asarray(got, float)
            want = np.asarray(want, float)
            errors[dtype] = max(
                errors[dtype], float(np.nan_to_num(abs(got - want) / (1 + abs(want)), nan=math.inf).max())
            )
    return errors


def _normal(spec: Input, random: np.random.Generator) -> np.ndarray:
    shape = spec.type.shape
    role = spec.role
    if not role:
        values = random.normal(size=shape) * (1 if spec.type.inexact else 30)
    elif role.kind == "partition":
        values = random.multinomial(role.extent, [1 / shape[-1]] * shape[-1], shape[:-1])
    elif role.kind == "scale":
        values = 2.0 ** random.integers(-2, 2, shape)
    else:
        values = random.integers(0, role.extent or 2, shape) + (role.kind == "length")
    return np.asarray(values).astype(DTYPES[spec.type.dtype].numpy)
