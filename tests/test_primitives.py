"""Every primitive of `jax.lax` lowers to what is read as steps, unless the manual says why it cannot be."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lax.windowed_reductions import _select_and_scatter
from jax.extend.core import Primitive, subjaxprs

from maintenance.tables import UNCOVERED
from opsuite.importer.module import imported
from opsuite.steps.library import LibraryCall
from opsuite.steps.opaque import Opaque

X, I = np.ones((4, 4), "float32"), np.ones((4, 4), "int32")  # noqa: E741
ON_ONE_FLOAT = """abs acos acosh acospi asin asinh asinpi atan atanh atanpi bessel_i0e bessel_i1e cbrt ceil cos cosh
cospi cumlogsumexp cummax cummin cumprod cumsum digamma erf erf_inv erfc exp exp2 exp2m1 expm1 floor is_finite lgamma
log log1p log2 log2p1 logistic neg one_minus_square optimization_barrier round rsqrt sign sin sinh sinpi sort sqrt
square tan tanh tanpi unstack"""
ON_TWO_FLOATS = """add atan2 atan2pi complex div dot eq ge gt igamma igamma_grad_a igammac le lt max min mul ne
nextafter polygamma pow rem sub zeta"""
ON_TWO_INTEGERS = "bitwise_and bitwise_or bitwise_xor mulhi shift_left shift_right_arithmetic shift_right_logical"
ALONG_AN_AXIS = "reduce_max reduce_min reduce_prod reduce_sum rev"
ON_A_MATRIX = "cholesky eig eigh lu qr svd tridiagonal"


def named(names, *operands, module=lax):
    """Older releases lack some."""
    return [getattr(module, name)(*operands) for name in names.split() if hasattr(module, name)]


def pooled(x, initial, reducer):
    return lax.reduce_window(x, initial, reducer, (2, 2), (1, 1), "VALID")


def on_one_device(x, i, platform):
    z, row, at = lax.complex(x, x), x[0], x.at[i[0]]
    largest = functools.partial(pooled, initial=-np.inf, reducer=lax.max)
    return [
        named(ON_ONE_FLOAT, x),
        named(ON_TWO_FLOATS, x, x),
        named("betainc clamp fma fmuladd", x, x, x),
        named("bitwise_not clz population_count", i),
        named(ON_TWO_INTEGERS, i, i),
        named(ALONG_AN_AXIS, x, (0,)),
        named("reduce_and reduce_or reduce_xor", i, (0,)),
        named("argmax argmin", x, 0, "int32"),
        named("conj imag real", z),
        named("concatenate stack", [x, x], 0),
        named("integer_pow top_k", x, 2),
        named("broadcast reshape tile", x, (2, 8)),
        named("polynomial", x, [1.0, 2.0]),
        [p.bind(x, x) for p in (lax.eq_to_p, lax.le_to_p, lax.lt_to_p)],
        [lax.bitcast_convert_type(x, "int32"), i.astype("float32"), lax.reduce_precision(x, 5, 3), jnp.copy(x)],
        [lax.iota("int32", 3), lax.pad(x, 0.0, [(1, 0, 1)] * 2), lax.split(x, (1, 3)), x.T, lax.select(i > 0, x, x)],
        [lax.dynamic_slice(x, i[0, :2], (2, 2)), lax.dynamic_update_slice(x, x[1:], i[0, :2]), x[i[0]]],
        [at.set(x), at.add(x), at.subtract(x), at.multiply(x), at.min(x), at.max(x), at.apply(jnp.sin)],
        [largest(x), pooled(x, np.inf, lax.min), pooled(x, 0.0, lax.add), pooled(x, 1.0, lax.mul)],
        [jax.jvp(largest, (x,), (x,)), jax.grad(lambda x: largest(x).sum())(x)],
        lax.reduce((x, i), (0.0, 0), lambda a, b: (a[0] + b[0], a[1] | b[1]), (0,)),
        [lax.conv(x[None], x[None], (1,), "SAME"), lax.ragged_dot(x, jnp.stack([x] * 4), i[0]), jnp.fft.fft(z)],
        [lax.cond(i[0, 0], jnp.sin, jnp.cos, x), lax.map(jnp.sin, x), lax.fori_loop(0, i[0, 0], lambda _, x: -x, x)],
        lax.custom_linear_solve(lambda v: 2 * v, x, lambda _, v: v / 2),
        lax.rng_bit_generator(i[0].astype("uint32"), (3,)),
        [lax.stop_gradient_p.bind(x), jax.device_put(x)],
        [lax.platform_dependent(x, default=jnp.sin, cpu=jnp.cos), lax.composite(jnp.sin, "own.sine")(x)],
        _select_and_scatter(x, lax.ge, (1, 1), (1, 1), [(0, 0)] * 2, x, np.float32(0), lax.add),
        named(ON_A_MATRIX, x, module=lax.linalg),
        named("hessenberg schur" if platform == "cpu" else "", x, module=lax.linalg),
        named("cholesky_update householder_product", x, row, module=lax.linalg),
        named("symmetric_product triangular_solve", x, x, module=lax.linalg),
        named("ormqr", x, row, x, module=lax.linalg),
        [lax.linalg.tridiagonal_solve(row, row, row, x), lax.linalg.lu_pivots_to_permutation(i[0], 4)],
    ]


def between_shards(x, i, platform):
    return [
        named("all_gather pmax pmin psum psum_scatter", x, "i"),
        [lax.all_to_all(x, "i", 0, 1), lax.ppermute(x, "i", [(0, 1)]), x * lax.axis_index("i")],
        lax.ragged_all_to_all(x, x, *[i[0]] * 4, axis_name="i"),
        lax.pbroadcast(x, "i", 1) if platform == "cuda" else x,
    ]


def everything(x, i, platform):
    mesh = jax.sharding.Mesh(jax.devices()[:2], "i")
    each = functools.partial(between_shards, platform=platform)
    mapped = jax.shard_map(each, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"), check_vma=False)
    placed = lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P()))
    return on_one_device(x, i, platform), mapped(placed, i)


def primitives_in(jaxpr):
    return {equation.primitive for equation in jaxpr.eqns}.union(*map(primitives_in, subjaxprs(jaxpr)))


@functools.cache
def traced(platform):
    return jax.jit(functools.partial(everything, platform=platform)).trace(X, I)


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_what_the_primitives_lower_to_is_read_as_steps(platform):
    program = imported(traced(platform).lower(lowering_platforms=(platform,)).as_text()).program
    steps = [node.step for node in program.everywhere() if not isinstance(node.step, LibraryCall)]
    assert {step.reason for step in steps if isinstance(step, Opaque)} == set()


def test_no_primitive_is_left_out_without_a_reason():
    public = {name: x for module in (lax, lax.linalg) for name, x in vars(module).items() if isinstance(x, Primitive)}
    lowered = primitives_in(traced("cpu").jaxpr.jaxpr)
    excused = {name for names in UNCOVERED for name in names}
    left_out = {name.removesuffix("_p") for name, primitive in public.items() if primitive not in lowered}
    # `stage` leaves nothing in a traced program.
    assert left_out - {"stage"} == {name for name in excused if f"{name}_p" in public}
