"""`lax.ragged_dot_general`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class RaggedDotTest(base.TestCase):
    test_corner = each_case_of("ragged-dot-corners")
    test_model = each_case_of("model-experts")
    test_property = drawn_cases_of("ragged_dot")


if __name__ == "__main__":
    base.main(__file__)
