"""`jax.nn.dot_product_attention`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class AttentionTest(base.TestCase):
    test_corner = each_case_of("attention-corners")
    test_model = each_case_of("model-attention")
    test_property = drawn_cases_of("attention")


if __name__ == "__main__":
    base.main(__file__)
