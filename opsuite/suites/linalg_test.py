"""`lax.linalg`: each named corner, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class LinalgTest(base.TestCase):
    test_corner = each_case_of("linalg-corners")
    test_property = drawn_cases_of("linalg")


if __name__ == "__main__":
    base.main(__file__)
