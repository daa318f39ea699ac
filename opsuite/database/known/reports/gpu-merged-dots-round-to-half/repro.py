# gemm bf16->f32 strided_batched_ex TN 2x2x2 batch_count=2 lda=3 stride_a=3 ldb=3 stride_b=3 vmap(0,size=2) jvp(0) same_operand
# wrong: 15 of 16 elements wrong: 1.453125 at [0, 0], not 1.4553833
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([0.98046875, 0, 1.453125, 1.328125, 1.96875, -1.0546875, 1.4296875, -0.69140625, -1.703125, 0, 0, 1.59375,
    -1.65625, -0.0, -0.625, 1.28125, 0, -0.8046875], jnp.bfloat16).reshape((2, 9))
c = np.array([-1.1920725107192993, 1.5451637506484985, 0.7161340117454529, 1.4777411222457886, 1.5996679067611694,
    1.3844218254089355, 1.2014833688735962, -0.6044318675994873], jnp.float32)
d2a = np.array([0.7421875, -0.62109375, 1.765625, 0.64453125, 0.70703125, 1.0390625, 0.84765625, -0.8671875, 1.359375,
    0.7421875, 1.5625, 0.91015625, -1.703125, 1.859375, -0.84765625, -0.546875, 0.9375, 1.890625],
    jnp.bfloat16).reshape((2, 9))

def f(a, c):
    t2 = a[sum(jnp.ix_(jnp.arange(2) * 3, jnp.arange(2) * 3, jnp.arange(2) * 1))]
    t3 = a[sum(jnp.ix_(jnp.arange(2) * 3, jnp.arange(2) * 3, jnp.arange(2) * 1))]
    t4 = lax.dot_general(t3, t2, (((2,), (2,)), ((0,), (0,))), preferred_element_type=jnp.float32)
    return lax.reshape(t4, (8,))
def f1(a, c):
    return jax.vmap(f, (0, None), 0)(a, c)
def f2(a, c, d2a):
    return jax.jvp(lambda a: f1(a, c), [a], [d2a])[1]
run = jax.jit(f2)

result = run(a, c, d2a)
got = np.asarray(result).astype(float)
want = np.array([1.45538330078125, 0.3948822021484375, 0.3948822021484375, 4.4959716796875, 4.4959716796875,
    -0.1488494873046875, -0.1488494873046875, 3.6229248046875, 0, -1.229248046875, -1.229248046875, 5.6416015625,
    5.6416015625, -1.2763671875, -1.2763671875, -1.4013671875], float).reshape((2, 8))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
