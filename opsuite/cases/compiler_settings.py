"""The ways in which users set XLA up. A search varies them as it varies the program."""

import dataclasses
from collections.abc import Mapping

DEFAULT = "default"
NO_AUTOTUNING = "no_autotuning"
EVERY_CANDIDATE = "every_candidate"
AUTOTUNED = (DEFAULT, EVERY_CANDIDATE)
FORCED = "xla_force_config"
"""The option that puts one of the autotuner's candidates in the place of its choice."""


@dataclasses.dataclass(frozen=True)
class CompilerSetting:
    shares: Mapping[str, int]
    """For each platform on which it has an effect: its percentage of a default search."""
    options: Mapping[str, str | int | bool] = dataclasses.field(default_factory=dict)
    """For `jax.jit(compiler_options=...)`."""
    flags: str = ""
    """For `XLA_FLAGS`, where XLA accepts an option for one compile but obeys only the flag that it started with."""
    lists_candidates: bool = False
    """Whether each kernel that the autotuner tries is checked, and not only its choice."""

    def includes(self, other: "CompilerSetting") -> bool:
        return other.options.items() <= self.options.items() and other.flags in ("", self.flags)


_UNTUNED = {"xla_gpu_autotune_level": 0}
# Only the new format's log names candidates as they are forced. A forced one would be applied to tuned fusions too.
_LISTED = {"xla_gpu_use_new_autotune_cache_format": True, "xla_gpu_experimental_enable_fusion_autotuner": False}
COMPILER_SETTINGS = {
    DEFAULT: CompilerSetting({"cpu": 40, "gpu": 8}),
    "unoptimised": CompilerSetting({"cpu": 40}, {"xla_backend_optimization_level": 0}),
    "no_library_fusions": CompilerSetting({"cpu": 6}, {"xla_cpu_experimental_ynn_fusion_type": ""}),
    "no_excess_precision": CompilerSetting({"cpu": 6}, {"xla_allow_excess_precision": False}),
    "narrow_vectors": CompilerSetting({"cpu": 2}, {"xla_cpu_prefer_vector_width": 128}),
    "wide_vectors": CompilerSetting({"cpu": 2}, {"xla_cpu_prefer_vector_width": 512}),
    "sse4_2": CompilerSetting({"cpu": 2}, flags="--xla_cpu_max_isa=SSE4_2"),
    "avx": CompilerSetting({"cpu": 1}, flags="--xla_cpu_max_isa=AVX"),
    "avx2": CompilerSetting({"cpu": 1}, flags="--xla_cpu_max_isa=AVX2"),
    NO_AUTOTUNING: CompilerSetting({"gpu": 62}, _UNTUNED),
    "no_triton": CompilerSetting({"gpu": 20}, {**_UNTUNED, "xla_gpu_enable_triton_gemm": False}),
    "deterministic": CompilerSetting({"gpu": 10}, {**_UNTUNED, "xla_gpu_deterministic_ops": True}),
    EVERY_CANDIDATE: CompilerSetting({"gpu": 0}, {**_LISTED, FORCED: ""}, lists_candidates=True),
}
