"""Graphs of any steps: each named corner, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.testing import base


class GraphTest(base.TestCase):
    @base.named_cases("graph-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("graph")


if __name__ == "__main__":
    base.main(__file__)
