"""`lax.fft`: each named corner, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class FftTest(base.TestCase):
    test_corner = each_case_of("fft-corners")
    test_property = drawn_cases_of("fft")


if __name__ == "__main__":
    base.main(__file__)
