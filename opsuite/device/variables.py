"""The environment variables that may decide a result. Users commit them, so only known switches are taken."""

import os
import re
import shlex
from collections.abc import Collection

_SET_BY_OPSUITE = ("JAX_PLATFORMS", "JAX_ENABLE_COMPILATION_CACHE", "JAX_TRACEBACK_FILTERING")
_OF_FLAGS = ("LIBTPU_INIT_ARGS", "IREE_FLAGS")
_VENDORS = re.compile(
    r"(MIOPEN|ROCBLAS|HIPBLASLT|CUBLAS|CUBLASLT|CUDNN|ONEDNN|DNNL|TF_CUDNN|TF_ROCM|TF_ENABLE|TF_DETERMINISTIC)_\w+"
)
# The switches whose value is a word or a longer number. Any other variable of a vendor must be on, off or a level.
_WORDED = re.compile(
    r"NVIDIA_TF32_OVERRIDE|HSA_OVERRIDE_GFX_VERSION|CUBLAS_WORKSPACE_CONFIG|CUBLAS_EMULATION_STRATEGY"
    r"|MIOPEN_FIND_(MODE|ENFORCE)|MIOPEN_DEBUG_FIND_ONLY_SOLVER|(HIPBLASLT|CUBLASLT)_WORKSPACE_SIZE"
    r"|TF_CUDNN_WORKSPACE_LIMIT_IN_MB|(ONEDNN|DNNL)_(MAX_CPU_ISA|CPU_ISA_HINTS|DEFAULT_FPMATH_MODE)"
)
_LEVEL = re.compile(r"(?i)-?\d{1,2}|true|false|on|off|yes|no|enabled?|disabled?")
_WORD = re.compile(r"[\w.,:+-]{0,64}")
_FLAG = re.compile(r"(--(?:xla|iree)[\w-]+)(=[\w.,:;=|*+-]*)?")
# These name a place or set up logging, and change no result.
_WITHOUT_EFFECT = re.compile(
    r"(?i)[_-](PATH|DIR|DIRECTORY|FILE|HOME|ROOT|ADDRESS|BACKEND_TARGET|VERBOSE|LAYER|PACKAGE|TO)\b"
    r"|_(ENABLE_)?LOG(GING)?(_|\b)|(?<!GFX)_VERSION|TOKEN|SECRET|PASSWORD|_KEY\b"
)


def of_jax(options: Collection[str]) -> dict[str, str]:
    """`options` are the names in `jax.config`."""
    found = {}
    for name, value in sorted(os.environ.items()):
        is_option = name.startswith("JAX_") and name.lower() in options and name not in _SET_BY_OPSUITE
        if is_option and _WORD.fullmatch(value) and not _WITHOUT_EFFECT.search(name):
            found[name] = value
    return found


def of_vendors() -> dict[str, str]:
    """What their libraries read, to choose kernels or precision."""
    found = {}
    for name, value in sorted(os.environ.items()):
        if name in _OF_FLAGS and flags(value):
            found[name] = flags(value)
        elif (
            _WORDED.fullmatch(name)
            and _WORD.fullmatch(value)
            or _VENDORS.fullmatch(name)
            and _LEVEL.fullmatch(value)
            and not _WITHOUT_EFFECT.search(name)
        ):
            found[name] = value
    return found


def flags(text: str) -> str:
    """Those of a compiler that name no place."""
    try:
        words = shlex.split(text)
    except ValueError:  # A quote is left open, which the compiler reports.
        return ""
    matches = filter(None, map(_FLAG.fullmatch, words))
    return " ".join(flag[0] for flag in matches if not _WITHOUT_EFFECT.search(flag[1]))
