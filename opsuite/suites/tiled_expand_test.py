"""pypto's tiled Expand: each named corner, its dataset, and drawn cases."""

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.testing import base


class TiledExpandTest(base.TestCase):
    @base.named_cases("tiled-expand-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases(*(name for name in DATASETS if name.startswith("cann-expand")))
    def test_dataset(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("tiled_expand")


if __name__ == "__main__":
    base.main(__file__)
