"""`lax.conv_general_dilated`: each named corner, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class ConvTest(base.TestCase):
    @base.named_cases("conv-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("conv")


if __name__ == "__main__":
    base.main(__file__)
