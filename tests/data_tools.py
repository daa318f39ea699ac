"""The data that released cases run on, as digests. `samples/data-2.jsonl` holds those that each operator came with."""

import dataclasses
import functools
import hashlib
import json
import types

import jax
import jax.numpy as jnp
from jax import lax

from opsuite.cases.case import Case
from opsuite.importer import references
from opsuite.ops.kernel.declarations import signature_of
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device


def _norm(x, gain):
    wide = x.astype("float32")
    return (wide * lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6) * gain).astype(x.dtype)


def _attention(q, k, v):
    visible = jnp.tril(jnp.ones((q.shape[0], k.shape[0]), bool))
    return jax.nn.softmax(jnp.where(visible, q @ k.T * 0.3, jnp.finfo(q.dtype).min)) @ v


def _scan(x, w):
    return lax.scan(lambda h, row: (jnp.tanh(h @ w + row), h), x[0], x)[1]


def _quantised(x, w):
    scale = jnp.abs(x).max(-1, keepdims=True) / 127
    return jnp.round(x / scale).astype("int8").astype(x.dtype) @ w * scale


KERNELS = {
    "matmul": ({"x": "m k", "w": "k n"}, lambda x, w: x @ w),
    "gelu": ({"x": "m k", "w": "k n"}, lambda x, w: jax.nn.gelu(x @ w)),
    "norm": ({"x": "m k", "gain": "k"}, _norm),
    "attention": ({"x": "m k", "keys": "n k", "values": "n k"}, _attention),
    "scan": ({"x": "m k", "w": "k k"}, _scan),
    "quantised": ({"x": "m k", "w": "k n"}, _quantised),
    "lookup": ({"x": "n k", "rows": {"shape": "m", "indexes": "n"}}, lambda x, rows: x[rows].sum(0)),
}


@functools.cache
def case_of(text, kernel):
    case = Case.from_json(json.loads(text))
    if not kernel:
        return case
    arguments, reference = KERNELS[kernel]
    file = types.SimpleNamespace(ARGS=arguments, reference=reference, kernel=reference)
    geometry = case.geometry.under(signature_of(file, str))
    read = references.read(reference, [x.type for x in geometry.arguments(case.dtype)], geometry.gradient_slot)
    return dataclasses.replace(case, geometry=dataclasses.replace(geometry, reference=read))


def fills_of(sample):
    platform, precision, has_target, assume = sample["device"]
    device = Device(platform, precision, has_target, assume=tuple(assume))
    return Fills.of(case_of(json.dumps(sample["case"]), sample.get("kernel")), device)


def digest(fill):
    data = b"".join(name.encode() + array.tobytes() for name, array in sorted(fill.arrays.items()))
    return f"{fill.name}:{hashlib.sha256(data).hexdigest()[:6]}"
