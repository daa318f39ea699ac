"""`lax.reduce_window`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class PoolTest(base.TestCase):
    @base.named_cases("pool-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases("model-pools")
    def test_model(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("pool")


if __name__ == "__main__":
    base.main(__file__)
