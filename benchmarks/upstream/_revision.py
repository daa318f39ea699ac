"""Loads other projects' files from their git history, and gives them the names that Pallas had then.

`OPSUITE_CHECKOUTS` is a folder with a clone of each project, and `OPSUITE_REVISION` the revision to load.
`OPSUITE_UNDONE` may name an earlier fix to take out of it.
"""

import ast
import builtins
import functools
import linecache
import os
import subprocess
import tempfile
import types
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
from jax._src import dtypes, util
from jax._src.pallas import primitives
from jax.experimental import pallas
from jax.experimental.pallas import tpu

_OWN_PACKAGES = ("jax.experimental.pallas.ops", "tpu_inference", "sgl_jax", "tokamax")


def _git(project, *arguments):
    folder = Path(os.environ["OPSUITE_CHECKOUTS"], project)
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    return None if done.returncode else done.stdout


def _source(project, path):
    source = _git(project, "show", f"{os.environ.get('OPSUITE_REVISION', 'HEAD')}:{path}")
    fix = os.environ.get("OPSUITE_UNDONE")
    if source is None or not fix or not _git(project, "diff", f"{fix}^", fix, "--", path):
        return source
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("later", "fixed", "broken")]
        for file, text in zip(files, [source, *(_git(project, "show", f"{x}:{path}") for x in (fix, f"{fix}^"))]):
            file.write_text(text)
        return _git(project, "merge-file", "-p", "--theirs", *files)


@functools.cache
def load(project, path, only=None, **names):
    """With `only`, just that function is defined, and `names` are what it needs besides JAX."""
    source = _source(project, path)
    if source is None:
        raise FileNotFoundError(f"{project} has no {path} at this revision")
    name = f"{project}/{path}"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    tree = ast.parse(source)
    if only:
        tree.body = [node for node in tree.body if getattr(node, "name", None) == only]
    module = types.ModuleType(__name__)
    importing = functools.partial(_import, project)
    vars(module).update(jax=jax, jnp=jnp, **names, __builtins__=vars(builtins) | {"__import__": importing})
    exec(compile(tree, name, "exec"), vars(module))
    return getattr(module, only) if only else module


def _import(project, name, globals=None, locals=None, fromlist=(), level=0):
    if not fromlist:
        return __import__(name)
    return types.SimpleNamespace(**{item: _member(project, name, item) for item in fromlist})


def _member(project, package, item):
    if f"{package}.{item}" in _AS_IT_WAS:
        return _AS_IT_WAS[f"{package}.{item}"]
    if not package.startswith(_OWN_PACKAGES):
        return getattr(__import__(package, fromlist=[item]), item)
    folder = ("python/" if project == "sglang-jax" else "") + package.replace(".", "/")
    if _source(project, f"{folder}/{item}.py") is not None:
        return load(project, f"{folder}/{item}.py")
    # The rest of a serving stack needs much that a kernel does not.
    is_kernel = "/kernels/" in folder or "/ops/" in folder
    return getattr(load(project, f"{folder}.py"), item) if is_kernel else mock.Mock()


class _Renamed:
    def __init__(self, module, **old):
        vars(self).update(old)
        self._module = module

    def __getattr__(self, name):
        return getattr(self._module, name)


def _block_spec(first=None, second=None, **keywords):
    if callable(first):
        first, second = second, first
    return pallas.BlockSpec(**{"block_shape": first, "index_map": second} | keywords)


def _pallas_call(*args, compiler_params=None, mosaic_params=None, num_warps=None, num_stages=None, **keywords):
    if isinstance(compiler_params, dict):
        mosaic_params, compiler_params = compiler_params.get("mosaic"), None
    if mosaic_params:
        compiler_params = tpu.CompilerParams(dimension_semantics=mosaic_params.get("dimension_semantics"))
    return pallas.pallas_call(*args, compiler_params=compiler_params, **keywords)


def _dot(a, b, trans_a=False, trans_b=False):
    return jnp.dot(a.T if trans_a else a, b.T if trans_b else b, preferred_element_type=jnp.float32)


_SPACES = types.SimpleNamespace(ANY=pallas.ANY, SMEM=tpu.SMEM, VMEM=tpu.VMEM)
_AS_IT_WAS = {
    "jax.util": util,
    "jax._src.dtypes": _Renamed(dtypes, bit_width=dtypes.itemsize_bits),
    "jax.experimental.pallas": _Renamed(
        pallas, BlockSpec=_block_spec, pallas_call=_pallas_call, dot=_dot, load=primitives.load, store=primitives.store
    ),
    "jax.experimental.pallas.tpu": _Renamed(
        tpu,
        ANY=pallas.ANY,
        TPUMemorySpace=_SPACES,
        TPUCompilerParams=tpu.CompilerParams,
        repeat=lambda x, repeats, axis: jnp.concatenate([x] * repeats, axis),
        encode_kernel_regeneration_metadata=lambda *_: {},
    ),
    "jax.experimental.pallas.triton": types.SimpleNamespace(TritonCompilerParams=lambda **_: None),
}
