"""The Arm Compute Library's image convolution: each named corner, its datasets, and drawn cases."""

import itertools
from typing import Any

from absl.testing import parameterized

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.ops.image_filter.configuration import LOADED, STORED
from opsuite.ops.image_filter.geometry import FILTER_SIZES, ImageFilter
from opsuite.testing import base


class ImageFilterTest(base.TestCase):
    @base.named_cases("image-filter-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases(*(name for name in DATASETS if name.startswith("acl-image-filter")))
    def test_dataset(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("image_filter")

    @parameterized.parameters("UNDEFINED", "CONSTANT", "REPLICATE")
    def test_configuration(self, border: Any) -> None:
        """The padding is just what the steps over the valid region touch. Nothing runs on the backend."""
        for width, across, down in itertools.product(range(9, 42), FILTER_SIZES, FILTER_SIZES):
            f = ImageFilter(height=9, width=width, filter_width=across, filter_height=down, border=border)
            top, left, rows, columns = f.valid_region
            lost = (down - 1, across - 1) if border == "UNDEFINED" else (0, 0)
            self.assertEqual((2 * top, 2 * left, rows, columns), (*lost, 9 - lost[0], width - lost[1]))
            starts = range(left, left + columns, STORED)
            first_load, last_load, above = starts[0] - across // 2, starts[-1] - across // 2, down // 2 - top
            self.assertEqual(f.source_padding, (above, last_load + LOADED - width, above, -first_load))
            self.assertEqual(f.destination_padding, (0, max(0, starts[-1] + STORED - width), 0, 0))


if __name__ == "__main__":
    base.main(__file__)
