"""rocBLAS's GEMM functions: each named corner, their datasets, drawn cases and bad arguments."""

from typing import Any

from absl.testing import parameterized

from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.ops.gemm.geometry import FUNCTIONS
from opsuite.ops.gemm.rocblas import GemmCall, Status
from opsuite.testing import base


class GemmTest(base.TestCase):
    @base.named_cases("gemm-corners")
    def test_corner(self, case: Case) -> None:
        self.check(case)

    @base.named_cases(*(name for name in DATASETS if name.startswith("rocblas-gemm")))
    def test_dataset(self, case: Case) -> None:
        self.check(case)

    def test_property(self) -> None:
        base.check_property("gemm")

    @parameterized.named_parameters((name, name) for name in FUNCTIONS)
    def test_bad_arg(self, function: str) -> None:
        """XLA has no handles or pointers, so this tests `GemmCall.status` alone. Nothing runs on the backend."""
        form, batching = FUNCTIONS[function]

        def expect(status: Status, *null: str, **changes: Any) -> None:
            fields: dict[str, Any] = {"m": 100, "n": 100, "k": 100, "beta": 2, "separate_d": True} | changes
            call = GemmCall(function=f"{function}_bad_arg", null=null, **fields)
            self.assertEqual(call.status(), status, call)

        pointers = ("alpha", "beta", "a", "b", "c", *"d" * (form != "plain"))
        expect(Status.SUCCESS)
        expect(Status.INVALID_HANDLE, "handle", m=-1)
        expect(Status.INVALID_VALUE, trans_a="X", m=-1)
        for pointer in pointers:
            expect(Status.INVALID_POINTER, pointer)
        for size in ("m", "n", *["batch_count"] * (batching != "single")):
            expect(Status.INVALID_SIZE, *pointers, **{size: -1})
            expect(Status.SUCCESS, *pointers, **{size: 0})
        expect(Status.SUCCESS if form == "ext2" else Status.INVALID_SIZE, m=0, ldb=99)
        expect(Status.SUCCESS, "alpha", "a", "b", k=0)
        expect(Status.SUCCESS, "a", "b", alpha=0)
        expect(Status.SUCCESS if form == "plain" else Status.INVALID_POINTER, "c", alpha=0, beta=1)
        expect(Status.INVALID_POINTER if form == "plain" else Status.SUCCESS, "c", beta=0)


if __name__ == "__main__":
    base.main(__file__)
