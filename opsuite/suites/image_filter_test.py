"""The Arm Compute Library's image convolution: each named corner, its datasets, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class ImageFilterTest(base.TestCase):
    test_corner = each_case_of("image-filter-corners")
    test_dataset = each_case_of("acl-image-filter*")
    test_property = drawn_cases_of("image_filter")


if __name__ == "__main__":
    base.main(__file__)
