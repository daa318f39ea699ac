# graph s32 (s32[2,2], s32[]) abs fold[minimum compare(le) not compare(eq)]
# wrong: 1 of 2 elements wrong: 1635749213 at [0], not 1712833324
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([-1712833324, -232745545, -1635749213, -1022503734], jnp.int32).reshape((2, 2))
x1 = np.array([1987174491], jnp.int32).reshape(())

def f(x0, x1):
    t2 = lax.abs(x0)
    t3 = jnp.full((), -2147483648, jnp.int32)
    def body_t4(x0, x1, x2, x3):
        t0 = lax.min(x1, x3)
        t1 = x0 <= x2
        t2 = ~t1
        t3 = x2 == x2
        t4 = t2 & t3
        t5 = lax.select(t4, x1, t0)
        t6 = x2 <= x0
        t7 = ~t6
        t8 = x0 == x0
        t9 = t7 & t8
        t10 = lax.select(t9, x3, t5)
        t11 = lax.max(x0, x2)
        return [t11, t10]
    t4, t5 = lax.reduce([t2, t2], [t3, x1], lambda a, b: body_t4(*a, *b), (0,))
    return t5
run = jax.jit(f)

result = run(x0, x1)
got = np.asarray(result).astype(int)
want = np.array([1712833324, 1022503734], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
