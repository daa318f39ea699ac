"""pypto's tiled Expand: each named corner, its dataset, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class TiledExpandTest(base.TestCase):
    test_corner = each_case_of("tiled-expand-corners")
    test_dataset = each_case_of("cann-expand*")
    test_property = drawn_cases_of("tiled_expand")


if __name__ == "__main__":
    base.main(__file__)
