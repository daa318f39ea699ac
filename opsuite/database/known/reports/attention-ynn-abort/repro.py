# attention bf16 32x2x1 over 64x2x1 xla
# crash: SIGABRT: ynn_emitter.cc:212: Check failed: instr->opcode() == HloOpcode::kBitcast (reshape vs. bitcast) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

def noise(index, seed):
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")
def data(shape, dtype, seed, low, span, signed, *more):
    index, (scale, spread, period, phase, holes) = np.arange(min(np.prod(shape, dtype=int), 262139)), more
    parts = []
    for k in (0, 2) if np.dtype(dtype).kind == "c" else (0,):
        z = noise(index, seed * 8 + k)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        parts.append(x * scale / 2.0 ** (noise(index, seed * 8 + k + 1) % spread) if scale != 1 else x)
    x = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    x = x * (noise(index, seed * 8 + 4) % period == phase) if period > 1 else x
    return np.resize((x * (noise(index, seed * 8 + 5) % holes > 0) if holes else x).astype(dtype), shape)
q = np.array([-1, 1, -1, -1, 1, -1, -1, -1, 1, -1, 1, 1, -1, -1, -1, -1, 1, -1, 1, -1, 1, -1, 1, 1, 1, -1, -1, -1, 1, 1,
    1, 1, 1, 1, -1, -1, -1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, 1, -1, -1, -1, -1, -1, -1, -1, 1, -1, 1, 1, 1, -1,
    -1], jnp.bfloat16).reshape((32, 2, 1))
k = data((64, 2, 1), jnp.bfloat16, 1072965425, 1, 1, True, 1, 1, 1, 0, 0)
v = data((64, 2, 1), jnp.bfloat16, 1559383016, 1, 7, True, 1, 1, 1, 0, 0)

def f(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, implementation='xla')
run = jax.jit(f)

for result in (run(q, k, v) for _ in range(20)):
    jax.block_until_ready(result)
