"""Graphs of any steps: each named corner, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class GraphTest(base.TestCase):
    test_corner = each_case_of("graph-corners")
    test_property = drawn_cases_of("graph")


if __name__ == "__main__":
    base.main(__file__)
