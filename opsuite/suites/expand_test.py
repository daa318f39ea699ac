"""`lax.broadcast_in_dim`: each named corner, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class ExpandTest(base.TestCase):
    test_corner = each_case_of("expand-corners")
    test_property = drawn_cases_of("expand")


if __name__ == "__main__":
    base.main(__file__)
