"""`jax.nn.dot_product_attention`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class AttentionTest(base.TestCase):
    @base.named_cases("attention-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases("model-attention")
    def test_model(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("attention")


if __name__ == "__main__":
    base.main(__file__)
