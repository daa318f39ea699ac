# conv f32 2x2 * 2x2 vmap(0,1,axes=(4,2),size=3) compiler_setting=every_candidate
# wrong: 2 of 12 elements wrong, NaN: nan at [1, 1, 0], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([1, 1, -1, 1, -1, -1, np.nan, 1, 1, -1, -1, -1], jnp.float32).reshape((2, 3, 2))
w = np.array([-1, -1, 1, 1, 1, -1, 1, -1, -1, -1, 1, 1], jnp.float32).reshape((2, 2, 3))

def f(x, w):
    return lax.conv_general_dilated(x, w, (), ())
def f1(x, w):
    return jax.vmap(f, (1, 2), 0)(x, w)
run = jax.jit(f1, compiler_options={'xla_gpu_use_new_autotune_cache_format': True, 'xla_gpu_experimental_enable_fusion_autotuner': False, 'xla_force_config': 'backend: CUDNN backend_config { algorithm { algo_id: 67 tuning_knobs { key: 2 value: 8 } tuning_knobs { key: 13 value: 0 } tuning_knobs { key: 18 value: 0 } tuning_knobs { key: 25 value: 1 } tuning_knobs { key: 27 value: 1 } tuning_knobs { key: 28 value: 1 } workspace_size { value: 528 } } }'})

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([0, 0, np.nan, np.nan, 2, 2, -2, -2, 0, 0, 0, 0], float).reshape((3, 2, 2))
np.testing.assert_allclose(got[(1, 1, 0)], want[(1, 1, 0)], rtol=0, atol=0.06250049173837893, err_msg='WRONG RESULT')
