"""`lax.broadcast_in_dim`: each named corner, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class ExpandTest(base.TestCase):
    @base.named_cases("expand-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("expand")


if __name__ == "__main__":
    base.main(__file__)
