"""rocBLAS's GEMM functions: each named corner, their datasets, and drawn cases."""

from opsuite.suites import drawn_cases_of, each_case_of
from opsuite.testing import base


class GemmTest(base.TestCase):
    test_corner = each_case_of("gemm-corners")
    test_dataset = each_case_of("rocblas-gemm*")
    test_property = drawn_cases_of("gemm")


if __name__ == "__main__":
    base.main(__file__)
