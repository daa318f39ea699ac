"""The baseline for finding faults: the property tests that a careful kernel author would write in an hour.

    python benchmarks/hand_written.py TARGET.py conv|dot|expand SEED

It prints `(` before each call of the target and `)` once that has passed, and ends at the first failure.
"""

import functools
import importlib
import os
import sys
from pathlib import Path

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax

TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2, "float16": 1e-2}


def conv(draw):
    def pair(low, high):
        return draw(st.tuples(st.integers(low, high), st.integers(low, high)))

    batch = draw(st.integers(1, 4))
    groups = draw(st.integers(1, 4))
    (inputs, outputs) = pair(1, 16)
    kernel = pair(1, 5)
    dilation = pair(1, 2)
    image = [draw(st.integers((size - 1) * step + 1, 32)) for size, step in zip(kernel, dilation)]
    if draw(st.booleans()):
        layout = ("NHWC", "HWIO", "NHWC")
        shapes = [(batch, *image, inputs * groups), (*kernel, inputs, outputs * groups)]
    else:
        layout = ("NCHW", "OIHW", "NCHW")
        shapes = [(batch, inputs * groups, *image), (outputs * groups, inputs, *kernel)]
    arguments = {
        "window_strides": pair(1, 3),
        "padding": draw(st.sampled_from(["VALID", "SAME", None])) or (pair(0, 2), pair(0, 2)),
        "rhs_dilation": dilation,
        "dimension_numbers": layout,
        "feature_group_count": groups,
    }
    return "conv_general_dilated", shapes, arguments


def dot(draw):
    m, k, n = (draw(st.integers(1, 256)) for _ in range(3))
    batch = draw(st.lists(st.integers(1, 4), max_size=1))
    left = draw(st.booleans())
    right = draw(st.booleans())
    shapes = [(*batch, *((k, m) if left else (m, k))), (*batch, *((n, k) if right else (k, n)))]
    leading = tuple(range(len(batch)))
    summed = (len(batch) + (not left),), (len(batch) + right,)
    return "dot_general", shapes, {"dimension_numbers": (summed, (leading, leading))}


def expand(draw):
    shape = draw(st.lists(st.integers(1, 16), min_size=1, max_size=4))
    dimensions = [axis for axis in range(len(shape)) if draw(st.booleans())]
    operand = [1 if draw(st.booleans()) else shape[axis] for axis in dimensions]
    return "broadcast_in_dim", [operand], {"shape": tuple(shape), "broadcast_dimensions": tuple(dimensions)}


def main(path: str, op: str, seed: str) -> None:
    sys.path.insert(0, str(Path(path).parent))
    target = importlib.import_module(Path(path).stem)
    random = np.random.default_rng(int(seed))

    @hypothesis.seed(int(seed))
    @hypothesis.settings(max_examples=10**9, deadline=None, database=None, suppress_health_check=hypothesis.HealthCheck)
    @hypothesis.given(st.data(), st.sampled_from(list(TOLERANCES)))
    def test(data, dtype):
        name, shapes, arguments = {"conv": conv, "dot": dot, "expand": expand}[op](data.draw)
        operands = [random.normal(size=shape).astype(jnp.dtype(dtype)) for shape in shapes]

        def result(module):
            return np.asarray(jax.jit(functools.partial(getattr(module, name), **arguments))(*operands), np.float32)

        expected = result(lax)
        print("(", end="", flush=True)
        try:
            np.testing.assert_allclose(result(target), expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
        except Exception:
            os._exit(1)  # Only the search is timed, and Hypothesis would go on to shrink.
        print(")", end="", flush=True)

    test()


if __name__ == "__main__":
    main(*sys.argv[1:])
