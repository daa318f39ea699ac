"""A kernel author's own tests. Run them with `python examples/matmul_test.py`, or under pytest."""

import jax.numpy as jnp
from absl.testing import absltest
from hypothesis import given, settings

import opsuite
from opsuite import Case, Domain, Dot
from opsuite.strategies import dot_cases

DOMAIN = Domain(dtypes=["float32", "bfloat16"], contexts=["constants"], where={"matmul": True, "mixed_result": False})


def split_k_matmul(a, b):
    half = a.shape[1] // 2
    parts = (a[:, :half], b[:half]), (a[:, half:], b[half:])
    return sum(jnp.matmul(x, y, preferred_element_type=jnp.float32) for x, y in parts).astype(a.dtype)


def projection(tokens):
    return Case(Dot(lhs_free=(tokens,), contracting=(65,), rhs_free=(48,)), "bfloat16", label=f"{tokens} tokens")


class MatmulTest(opsuite.TestCase):
    target = split_k_matmul
    domain = DOMAIN

    @opsuite.named_cases(map(projection, (1, 7, 128)))
    def test_projection(self, case):
        self.check(case)

    @settings(max_examples=30)
    @given(dot_cases(domain=DOMAIN, max_size=200))
    def test_any_shape(self, case):
        self.check(case)


if __name__ == "__main__":
    absltest.main()
