"""Each test names the private API that it needs, so that a failure says which one has moved."""

import re

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import ROOT
from hypothesis import strategies as st

from opsuite import internals


@pytest.mark.older_jax
def test_jax_lowered_has__lowering_with_kept_var_idx():
    lowered = jax.jit(lambda unused, x: -x).lower(1.0, 2.0)
    assert internals.module_arguments(lowered, [0, 1]) == [1]


def test_jax_traced_lower_takes__private_parameters():
    traced = jax.jit(jax.lax.sin).trace(np.float32(1))
    rules = ((jax.lax.sin_p, lambda context, x, **_: [x]),)
    assert "sine" in traced.lower().as_text()
    assert "sine" not in internals.lowered_with_rules(traced, "cpu", rules).as_text()


@pytest.mark.older_jax
def test_jaxlib_has_hlo_module_from_text_and_hlo_to_stablehlo():
    text = jax.jit(jnp.negative).lower(1.0).as_text("hlo")
    assert b"negate" in internals.hlo_as_stablehlo(internals.parsed_hlo(text))


def test_jax__src_compiler_has_backend_compile_and_load():
    from jax._src import compiler

    assert callable(compiler.backend_compile_and_load)


@hypothesis.settings(max_examples=1)
@hypothesis.given(st.data())
def test_hypothesis_build_context_has_wrapped_test_is_final_and_draw_times(data):
    data.draw(st.integers())
    example = internals.current_example()
    assert example.test is not None
    assert not example.is_final
    assert example.draw_times


def test_nothing_else_touches_them():
    private = re.compile(
        r"\._lowering\b|_private_parameters|\._xla\b|import.*\b_src\b|_src import|current_build_context"
    )
    paths = (path for path in (ROOT / "opsuite").rglob("*.py") if "known" not in path.parts)
    assert {path.name for path in paths if private.search(path.read_text())} == {
        "internals.py",
        "compiled.py",
        "interpreter.py",
    }
