"""Cases from a JAX function."""

import collections
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from opsuite.cases.case import Case
from opsuite.formats.jax_function import cases_from
from opsuite.ops.dot.geometry import Dot

pytestmark = pytest.mark.filterwarnings("ignore:.*only single operators")
ROOT = Path(__file__).parent.parent
X, W = jax.ShapeDtypeStruct((2, 3), "float32"), jax.ShapeDtypeStruct((3, 3), "float32")
PRODUCT = Case(Dot(lhs_free=(2,), contracting=(3,), rhs_free=(3,)))


def with_custom_jvp(x, w):
    product = jax.custom_jvp(jnp.matmul)
    product.defjvp(lambda primals, tangents: (product(*primals), tangents[0]))
    return product(x, w)


def with_shard_map(x, w):
    mesh, whole = jax.sharding.Mesh(np.array(jax.devices()[:1]), "i"), jax.sharding.PartitionSpec()
    return jax.shard_map(jnp.matmul, mesh=mesh, in_specs=whole, out_specs=whole)(x, w)


WRAPPED = {
    "jit": jax.jit(jnp.matmul),
    "twice": lambda x, w: x @ w @ w,
    "scan": lambda x, w: lax.scan(lambda x, _: (x @ w, None), x, length=4),
    "while": lambda x, w: lax.while_loop(lambda x: x.sum() < 9, lambda x: x @ w, x),
    "cond": lambda x, w: lax.cond(x.sum() > 0, lambda: x, lambda: x @ w),
    "remat": jax.checkpoint(jnp.matmul),
    "custom_jvp": with_custom_jvp,
    "shard_map": with_shard_map,
}


@pytest.mark.parametrize("name", WRAPPED)
def test_finds_a_product_inside(name):
    assert cases_from(WRAPPED[name], X, W) == [PRODUCT]


def test_a_gradient_adds_the_transposed_products():
    cases = cases_from(jax.grad(lambda x, w: (x @ w).sum(), (0, 1)), X, W)
    assert [case.geometry.contracting for case in cases if case.op == "dot"] == [(3,), (2,), (3,)]


def test_a_custom_vjp_shows_its_backward_pass_only_under_grad():
    double = jax.custom_vjp(lambda x, w: x * 2)
    double.defvjp(lambda x, w: (x * 2, w), lambda w, cotangent: (cotangent @ w, w))
    assert cases_from(double, X, W) == []
    assert PRODUCT in cases_from(jax.grad(lambda x, w: double(x, w).sum()), X, W)


def test_arguments_that_are_not_arrays_stay_concrete():
    def layer(arrays, dtype, *, mode, rows):
        return arrays["x"][:rows].astype(dtype) @ arrays["w"] if mode == "dense" else "nothing", mode

    arrays = {"x": np.zeros((5, 3), np.float32), "w": W}
    assert cases_from(layer, arrays, jnp.float32, mode="dense", rows=2) == [PRODUCT]


def test_nothing_runs():
    calls = []
    huge = jax.ShapeDtypeStruct((2**20, 2**20), "float32")
    (case,) = cases_from(lambda x: (jax.debug.callback(calls.append, x), x @ x), huge)
    assert case.geometry.contracting == (2**20,) and not calls


def test_what_gives_no_case_is_counted_in_a_warning():
    def function(x, w):
        wide = jnp.ones((1,) * 7)
        lax.conv_general_dilated(wide, wide, (1,) * 5, "VALID")
        return lax.ragged_dot(x, w[None], np.array([2], np.int32)), x @ w

    with pytest.warns(UserWarning, match="1 left out: .* more than 4 spatial axes; 1 left out: .*: 1 ragged_dot"):
        assert PRODUCT in cases_from(function, X, W)


def test_the_warning_counts_every_other_equation_by_name():
    def block(x, w):
        return lax.scan(lambda x, _: (jax.jit(lax.tanh)(lax.exp(lax.exp(x @ w))), None), x, length=2)[0]

    counts = "4 left out: no case has this operation: 2 exp, 1 scan, 1 tanh; only single operators"
    with pytest.warns(UserWarning, match=f"^{counts}.* not the program"):
        assert cases_from(block, X, W) == [PRODUCT]


@pytest.mark.filterwarnings("error")
def test_a_function_that_is_its_one_case_needs_no_warning():
    assert cases_from(jax.jit(jnp.matmul), X, W) == [PRODUCT]


def test_the_warning_names_a_dropped_sharding():
    mesh = jax.sharding.AbstractMesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))
    split = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("d"))
    for function, x in (
        (jnp.matmul, jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=split)),
        (lambda x, w: lax.with_sharding_constraint(x @ w, split), X),
    ):
        with pytest.warns(UserWarning, match="simplified: a sharding is dropped"):
            assert cases_from(function, x, W) == [PRODUCT]


def test_importing_the_readers_imports_neither_jax_nor_yaml():
    modules = ", ".join(f"opsuite.formats.{name}" for name in ("jax_function", "xla.modules", "registry"))
    program = f"import sys, {modules}; assert not {{'jax', 'jaxlib', 'yaml'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_the_example_finds_both_passes_of_its_models():
    pytest.importorskip("flax")
    example = runpy.run_path(str(ROOT / "examples" / "model_shapes.py"))
    convs = [case for case in example["resnet_cases"](False, 2, "float32") if case.op == "conv"]
    assert convs[0].geometry.rhs_shape == (7, 7, 3, 4)
    assert any(case.features.get("input_dilation") for case in convs)
    assert any(case.features.get("kernel_dilation") for case in convs)
    dots = [case for case in example["attention_cases"](False, 2, "bfloat16") if case.op == "dot"]
    assert collections.Counter(case.geometry.batch for case in dots)[2, 2] >= 4
    assert {case.dtype for case in dots} == {"bfloat16"}
