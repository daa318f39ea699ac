"""`lax.scaled_dot`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class ScaledDotTest(base.TestCase):
    @base.named_cases("scaled-dot-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases("model-quantised")
    def test_model(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("scaled_dot")


if __name__ == "__main__":
    base.main(__file__)
