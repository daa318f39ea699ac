"""The kernels among which a GPU's autotuner chooses, as its log names them."""

import contextlib
import functools
import re

import jax

_LOG_OPTIONS = ("xla_dump_autotune_logs_to", "xla_gpu_dump_autotune_logs_to")
_ENTRY = re.compile(r"(?ms)^  (config_profiles|failed_configs) \{\n    config \{\n(.*?)^    \}\n(.*?)^  \}")
_TUNED = re.compile(r'custom_call_target="__(?:cublas|cudnn\$conv)|"kind":"__(?:triton\w*_gemm|cudnn\$fusion)')


@functools.cache
def log_option() -> str | None:
    """The name by which this release asks for the log, if it has one that is known."""
    for name in _LOG_OPTIONS:
        with contextlib.suppress(RuntimeError):
            jax.jit(lambda: 0).lower().compile({name: ""})
            return name
    return None


def candidates_in(log: str, module: str) -> list[str]:
    """Those that ran, each as a value of `xla_force_config`. The optimised `module` is the one that the log is of.

    That option sets the kernel of every matrix product and convolution at once. So a module with several has none.
    """
    if log.count("\ninstruction_profiles {") != 1 or len(_TUNED.findall(module)) > 1:
        return []
    # The autotuner drops a kernel that disagrees with the others, but it is the reference that says which is wrong.
    entries = _ENTRY.findall(log)
    ran = (config for kind, config, rest in entries if kind == "config_profiles" or "kind: WRONG_RESULTS" in rest)
    return list(dict.fromkeys(" ".join(config.split()) for config in ran))
