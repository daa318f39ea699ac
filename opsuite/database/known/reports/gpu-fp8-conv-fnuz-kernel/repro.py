# conv f8e5m2,f8e4m3fnuz->f32 1x2 * 2x2
# wrong: 2 of 2 elements wrong: -32 at [0, 0], not -6
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([1, 3], jnp.float8_e5m2).reshape((1, 2))
w = np.array([3, -3, -2, -3], jnp.float8_e4m3fnuz).reshape((2, 2))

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
    return stablehlo_operation('stablehlo.convolution', [x, w], (1, 2), jnp.float32, dimension_numbers='#stablehlo.conv<[b, f]x[o, i]->[b, f]>', window_strides='array<i64>', padding='dense<> : tensor<0x2xi64>', lhs_dilation='array<i64>', rhs_dilation='array<i64>', window_reversal='array<i1>', feature_group_count='1', batch_group_count='1', precision_config='[#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]')
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([-6, -11], float).reshape((1, 2))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=0.3810439559238496, err_msg='WRONG RESULT')
