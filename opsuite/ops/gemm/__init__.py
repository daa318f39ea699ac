"""The GEMM family of rocBLAS, on flat column-major buffers."""
