"""The Arm Compute Library's depthwise layer: each named corner, its ten datasets, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class DepthwiseTest(base.TestCase):
    test_corner = each_case_of("depthwise-corners")
    test_dataset = each_case_of("acl-depthwise*")
    test_property = drawn_cases_of("depthwise")


if __name__ == "__main__":
    base.main(__file__)
