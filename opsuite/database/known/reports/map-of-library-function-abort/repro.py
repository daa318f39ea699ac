# graph f32 (f32[], f32[]) map[maximum digamma]
# crash: SIGABRT: computation_partitioner.cc:269: Check failed: operand_maps.size() == 1 (0 vs. 1) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.ones((), jnp.float32)
x5 = np.ones((), jnp.float32)

def stablehlo_operation(name, operands, types, body=None, **attributes):
    from jax.extend.core import Primitive
    from jax.interpreters import mlir
    def lower(context, *values):
        results = [mlir.ir.RankedTensorType.get(x, mlir.dtype_to_ir_type(np.dtype(dtype))) for x, dtype in types]
        parsed = {key: mlir.ir.Attribute.parse(text) for key, text in attributes.items()}
        op = mlir.ir.Operation.create(name, results, values, parsed, regions=1 if body else 0)
        if body:  # It takes one element of each operand, and gives one of each result.
            scalars = [mlir.ir.RankedTensorType.get((), x.type.element_type) for x in values]
            block = op.regions[0].blocks.append(*scalars)
            ins = [jax.core.ShapedArray((), x.dtype) for x in operands]
            outs = [jax.core.ShapedArray((), dtype) for _, dtype in types]
            with mlir.ir.InsertionPoint(block):
                given = mlir.lower_fun(body)(context.replace(avals_in=ins, avals_out=outs), *block.arguments)
                mlir.ir.Operation.create("stablehlo.return", [], given)
        return op.results
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *_: [jax.core.ShapedArray(*type) for type in types])
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(*operands)
def f(x0, x5):
    def body_t2(x0, x1):
        t0 = lax.max(x0, x1)
        return [lax.digamma(t0)]
    return stablehlo_operation('stablehlo.map', [x0, x5], [((), jnp.float32)], body=body_t2, dimensions='array<i64>')[0]
run = jax.jit(f)

result = run(x0, x5)
jax.block_until_ready(result)
