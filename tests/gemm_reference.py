"""GEMM in NumPy, from rocBLAS's definition: by the address of each element."""

import numpy as np


def gemm(
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    d: np.ndarray,
    *,
    trans_a: str,
    trans_b: str,
    m: int,
    n: int,
    k: int,
    alpha: complex,
    beta: complex,
    lda: int,
    ldb: int,
    ldc: int,
    ldd: int,
    stride_a: int,
    stride_b: int,
    stride_c: int,
    stride_d: int,
    batch_count: int,
    strides: tuple[tuple[int, int], ...] | None = None,
) -> np.ndarray:
    """The buffer `d` after the call. `strides` holds the (row, column) strides of each operand of `gemm_ext2`."""
    if strides is None:
        strides = (1, lda) if trans_a == "N" else (lda, 1), (1, ldb) if trans_b == "N" else (ldb, 1), (1, ldc), (1, ldd)
    at_a, at_b, at_c, at_d = (
        np.arange(rows)[:, None] * row_stride + np.arange(columns) * column_stride
        for (rows, columns), (row_stride, column_stride) in zip(((m, k), (k, n), (m, n), (m, n)), strides)
    )
    result = d.copy()
    for i in range(batch_count):
        total = np.zeros((m, n), d.dtype)
        if alpha != 0 and k > 0:
            left, right = a[i * stride_a + at_a], b[i * stride_b + at_b]
            total = alpha * ((left.conj() if trans_a == "C" else left) @ (right.conj() if trans_b == "C" else right))
        if beta != 0:
            total = total + beta * c[i * stride_c + at_c]
        result[i * stride_d + at_d] = total
    return result
