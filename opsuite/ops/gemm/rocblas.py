"""A call in rocBLAS's own terms: its test name and its geometry."""

import dataclasses
import functools
import math
from typing import Any

from opsuite.errors import CaseError, require
from opsuite.ops.gemm.geometry import FUNCTIONS, Gemm
from opsuite.ops.gemm.storage import Matrix, Trans
from opsuite.ops.gemm.types import ROCBLAS_NAMES, valid_types


@dataclasses.dataclass(frozen=True, kw_only=True)
class GemmCall:
    """The arguments of one test, valid or not. A leading dimension or stride of None is the tightest one.

    NaN in alpha or beta stands for 0, with NaN in the operands that it guards. Types have opsuite's names.
    """

    function: str = "gemm"
    trans_a: str = "N"
    trans_b: str = "N"
    m: int = 1
    n: int = 1
    k: int = 1
    alpha: float = 1.0
    alphai: float = 0.0
    beta: float = 0.0
    betai: float = 0.0
    lda: int | None = None
    ldb: int | None = None
    ldc: int | None = None
    ldd: int | None = None
    stride_a: int | None = None
    stride_b: int | None = None
    stride_c: int | None = None
    stride_d: int | None = None
    batch_count: int = 1
    a_type: str = "float32"
    b_type: str = "float32"
    c_type: str = "float32"
    d_type: str = "float32"
    compute_type: str = "float32"
    separate_d: bool = False
    """rocBLAS's `outofplace`. Without it D is C, with C's leading dimension and stride."""
    fortran: bool = False

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS:
            raise CaseError(f"function={self.function!r:.60} must be one of {', '.join(FUNCTIONS)}")
        object.__setattr__(self, "trans_a", self.trans_a.upper())
        object.__setattr__(self, "trans_b", self.trans_b.upper())
        if None not in self._lds() + self._strides():
            return
        for name, (rows, columns) in zip("abcd", self.stored()):
            if getattr(self, f"ld{name}") is None:
                object.__setattr__(self, f"ld{name}", max(rows, 1))
            if getattr(self, f"stride_{name}") is None:
                object.__setattr__(self, f"stride_{name}", getattr(self, f"ld{name}") * max(columns, 0))

    @property
    def has_kernel(self) -> bool:
        """Whether rocBLAS takes these types. Its tests filter out the others."""
        alike = self.a_type == self.b_type and self.c_type == self.d_type
        return alike and (self.a_type, self.c_type, self.compute_type) in valid_types(FUNCTIONS[self.function][0])

    @property
    def scalars(self) -> tuple[complex, complex]:
        """Alpha and beta as the function gets them: in the compute type, and 0 for NaN."""

        def scalar(real: float, imaginary: float) -> complex:
            imaginary = imaginary if self.compute_type.startswith("complex") else 0.0
            if math.isnan(real) or math.isnan(imaginary):
                return 0j
            return complex(
                math.trunc(real) if self.compute_type == "int32" and math.isfinite(real) else real, imaginary
            )

        return scalar(self.alpha, self.alphai), scalar(self.beta, self.betai)

    def stored(self) -> tuple[tuple[int, int], ...]:
        """The rows and columns of A, B, C and D as they are stored."""
        m = self.m
        n = self.n
        k = self.k
        return (m, k) if self.trans_a == "N" else (k, m), (k, n) if self.trans_b == "N" else (n, k), (m, n), (m, n)

    def _count(self) -> int:
        return 1 if FUNCTIONS[self.function][1] == "single" else self.batch_count

    def _has_d(self) -> bool:
        # The test of gemm_ext2 repeats one row of C, which leaves no room there for the result.
        form = FUNCTIONS[self.function][0]
        return form == "ext2" or (form == "ex" and self.separate_d)

    def _names(self) -> str:
        return "abcd" if self._has_d() else "abc"

    def _lds(self) -> tuple[Any, ...]:
        return self.lda, self.ldb, self.ldc, self.ldd

    def _strides(self) -> tuple[Any, ...]:
        return self.stride_a, self.stride_b, self.stride_c, self.stride_d

    def size_mistake(self) -> str | None:
        """The first size that is invalid, by its name in `Gemm.mistakes`."""
        sizes = self.m, self.n, self.k, self._count()
        if min(sizes) < 0:
            return next(f"negative_{name}" for name, size in zip(("m", "n", "k", "batch_count"), sizes) if size < 0)
        if self.function != "gemm_ext2":
            for name, (rows, _), ld in zip(self._names(), self.stored(), self._lds()):
                if ld < rows:
                    return f"ld{name}_too_small"
        return None

    def test_suffix(self) -> str:
        """The end of the test's name, which follows its category and its name in the file."""
        form, batching = FUNCTIONS[self.function]
        types = [self.a_type]
        parts = [self.trans_a + self.trans_b, self.m, self.n, self.k, f"{self.alpha:g}", self.lda, self.ldb]
        parts += [f"{self.beta:g}", self.ldc]
        if form != "plain":
            types += [self.b_type, self.c_type, self.d_type, self.compute_type]
            parts.append(self.ldd)
        if batching != "single":
            parts.append(self.batch_count)
        if batching == "strided":
            parts += [self.stride_a, self.stride_b, self.stride_c]
        if self.fortran:
            parts.append("F")
        words = ["".join(ROCBLAS_NAMES.get(name, name) for name in types), *map(str, parts)]
        return "_".join(words).replace("-", "n").replace(".", "p")

    def geometry(self) -> Gemm:
        """The call's geometry, with each invalid size raised to the least valid one.

        Raises `CaseError` for a call that has no defined result, such as one whose results overlap.
        """
        form, batching = FUNCTIONS[self.function]
        require({self.trans_a, self.trans_b} <= {"N", "T", "C"}, "a transpose must be N, T or C")
        valid = not self.size_mistake()
        stored = self.stored()
        lds = self._lds()
        strides = self._strides() if batching == "strided" and valid else (None,) * 4
        transposes: tuple[Any, ...] = self.trans_a, self.trans_b, "N", "N"
        steps = 1, 1, 1, 1
        if form == "ext2":
            require(not valid or all(ld >= rows for ld, (rows, _) in zip(lds, stored)), "columns of gemm_ext2 overlap")
            transposes = (self.trans_a.replace("C", "T"), self.trans_b.replace("C", "T"), "N", "N")
            steps = (1, 1, 0, 1)
        matrices: dict[str, Any] = dict(zip(self._names(), map(_matrix, transposes, stored, lds, strides, steps)))
        alpha, beta = self.scalars
        return Gemm(
            m=max(self.m, 0),
            n=max(self.n, 0),
            k=max(self.k, 0),
            batch_count=max(self._count(), 0),
            alpha=alpha.real,
            alpha_imag=alpha.imag,
            beta=beta.real,
            beta_imag=beta.imag,
            compute_f32=self.compute_type == "float32" != self.c_type,
            batching=batching,
            form=form,
            **matrices,
        )


@functools.lru_cache(maxsize=4096)  # A test file has few sizes, each in very many calls.
def _matrix(trans: Trans, stored: tuple[int, int], ld: int, stride: int | None, step: int) -> Matrix:
    rows = max(stored[0], 0)
    columns = max(stored[1], 0)
    ld = max(ld, rows)
    gap = 0 if stride is None else stride - ld * columns
    require(stride is None or stride >= 0, "a batch stride is negative")
    shared = stride == 0 and gap != 0
    return Matrix(trans=trans, slack=ld - rows, gap=0 if shared else gap, shared=shared, step=step)


class TestNames:
    """Names tests as rocBLAS does. A name that recurs within a suite gets `_t2`, `_t3` and so on."""

    __test__ = False

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], int] = {}

    def __call__(self, call: GemmCall, category: str, name: str) -> str:
        rest = f"{name}_{call.test_suffix()}".replace("-", "n").replace(".", "p")
        count = self._seen[call.function, rest] = self._seen.get((call.function, rest), 0) + 1
        return f"_/{call.function}.blas3_tensile/{category}_{rest}" + (f"_t{count}" if count > 1 else "")
