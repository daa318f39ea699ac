---
include: rocblas_shared.yaml

Known bugs:
  - { function: gemm_*_ex, M: 5, a_type: half }
  - { function: gemm, known_bug_platforms: gfx908 }

Definitions:
  - &sizes
    - { M: 3, N: 4, K: 5 }
    - { M: 5, N: 2, K: 3, lda: 7, ldb: 6, ldc: 8 }

Tests:
  - name: small
    category: quick
    function: gemm
    precision: [ *single, *mixed ]
    matrix_size: *sizes
    transA: N
    transB: [ N, T ]
    alpha: [ -0.5, .NaN ]
  - name: batches
    category: pre_checkin
    function:
      - gemm_strided_batched_ex: *mixed
      - axpy: *single
    matrix_size: *sizes
    transA: T
    transB: N
    beta: [ 1, 1.0 ]
    batch_count: -1..3..2
  - { name: nulls, function: gemm_bad_arg, precision: *single, transA: N, transB: N }
...
