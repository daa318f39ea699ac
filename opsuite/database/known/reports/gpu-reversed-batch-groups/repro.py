# conv f32 2x1x1 * 2x1x1 reversed=1 batch_groups=2
# wrong: 2 of 2 elements wrong, scaled by 2: -6 at [0, 0, 0], not -3
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([3, 3], jnp.float32).reshape((2, 1, 1))
w = np.array([-1, 2], jnp.float32).reshape((2, 1, 1))

def stablehlo_operation(name, operands, shape, dtype, **attributes):
    from jax.extend.core import Primitive
    from jax.interpreters import mlir
    def lower(context, *values):
        result = mlir.ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(np.dtype(dtype)))
        parsed = {key: mlir.ir.Attribute.parse(text) for key, text in attributes.items()}
        return mlir.ir.Operation.create(name, [result], values, parsed).results
    primitive = Primitive(name)
    primitive.def_abstract_eval(lambda *_: jax.core.ShapedArray(shape, dtype))
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(*operands)
def f(x, w):
    return stablehlo_operation('stablehlo.convolution', [x, w], (1, 2, 1), jnp.float32, dimension_numbers='#stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>', window_strides='array<i64: 1>', padding='dense<[[0, 0]]> : tensor<1x2xi64>', lhs_dilation='array<i64: 1>', rhs_dilation='array<i64: 1>', window_reversal='array<i1: true>', feature_group_count='1', batch_group_count='2', precision_config='[#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]')
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([-3, 6], float).reshape((1, 2, 1))
np.testing.assert_allclose(got[(0, 0, 0)], want[(0, 0, 0)], rtol=0, atol=0.1875003799796338, err_msg='WRONG RESULT')
