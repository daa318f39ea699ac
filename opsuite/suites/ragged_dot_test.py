"""`lax.ragged_dot_general`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class RaggedDotTest(base.TestCase):
    @base.named_cases("ragged-dot-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases("model-experts")
    def test_model(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("ragged_dot")


if __name__ == "__main__":
    base.main(__file__)
