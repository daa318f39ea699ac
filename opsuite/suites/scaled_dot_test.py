"""`lax.scaled_dot`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class ScaledDotTest(base.TestCase):
    test_corner = each_case_of("scaled-dot-corners")
    test_model = each_case_of("model-quantised")
    test_property = drawn_cases_of("scaled_dot")


if __name__ == "__main__":
    base.main(__file__)
