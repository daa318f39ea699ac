"""The Arm Compute Library's depthwise layer: each named corner, its ten datasets, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.testing import base


class DepthwiseTest(base.TestCase):
    @base.named_cases("depthwise-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases(*(name for name in DATASETS if name.startswith("acl-depthwise")))
    def test_dataset(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("depthwise")


if __name__ == "__main__":
    base.main(__file__)
