"""The combinations of input, output and compute type that rocBLAS has kernels for."""

Types = tuple[str, str, str]
"""Of A and B, of C and D, and of alpha, beta and the sum."""

PLAIN_TYPES: tuple[Types, ...] = tuple(
    (name, name, name) for name in ("float32", "float16", "float64", "complex64", "complex128")
)
EX_TYPES: tuple[Types, ...] = (
    *PLAIN_TYPES,
    ("float16", "float16", "float32"),
    ("float16", "float32", "float32"),
    ("bfloat16", "bfloat16", "float32"),
    ("bfloat16", "float32", "float32"),
    ("int8", "int32", "int32"),
)

ROCBLAS_NAMES = {
    "float16": "f16_r",
    "float32": "f32_r",
    "float64": "f64_r",
    "bfloat16": "bf16_r",
    "int8": "i8_r",
    "int32": "i32_r",
    "complex64": "f32_c",
    "complex128": "f64_c",
}
DTYPE_NAMES = {theirs: ours for ours, theirs in ROCBLAS_NAMES.items()}


def valid_types(form: str) -> tuple[Types, ...]:
    """The combinations that the form `plain`, `ex` or `ext2` takes."""
    return PLAIN_TYPES if form == "plain" else EX_TYPES
