"""`lax.reduce_window`: each named corner, the shapes of real models, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class PoolTest(base.TestCase):
    test_corner = each_case_of("pool-corners")
    test_model = each_case_of("model-pools")
    test_property = drawn_cases_of("pool")


if __name__ == "__main__":
    base.main(__file__)
