from _revision import load
from jax.experimental.pallas import tpu

# It reads one row past a block, and then drops it.
tpu.set_tpu_interpret_mode(tpu.InterpretParams(out_of_bounds_reads="uninitialized"))
shipped = load("tpu-inference", "tpu_inference/kernels/megablox/gmm_v2.py")
reference = load("tpu-inference", "tests/kernels/gmm_test.py", "reference_gmm")
ARGS = {"x": "m 256", "w": {"shape": "g 256 256", "dtype": "float8_e4m3fn"}, "sizes": {"shape": "g", "partitions": "m"}}
ARGS["scale"] = {"shape": "g 1 1 256", "scale": True, "dtype": "float32"}
DOMAIN = {"dtypes": ["bfloat16"], "sizes": {"m": [32, 64], "g": [1, 2, 3]}}
OPERAND_BITS = 4


def kernel(x, w, sizes, scale):
    return shipped.gmm_v2(x, w, sizes, scale, tile_info=shipped.TileSizes(32, 256, 256))
