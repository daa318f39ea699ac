"""Elementwise functions and their derivatives: each named corner, and drawn arguments."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class AccuracyTest(base.TestCase):
    test_corner = each_case_of("accuracy-corners")
    test_property = drawn_cases_of("accuracy")


if __name__ == "__main__":
    base.main(__file__)
