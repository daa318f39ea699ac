from _revision import load

shipped = load("tpu-inference", "tpu_inference/kernels/quantized_matmul/kernel.py")
reference = shipped.util.xla_quantized_matmul
ARGS = {"x": "m k", "w": {"shape": "n k", "dtype": "float8_e4m3fn"}, "scale": {"shape": "n", "scale": True}}
OPTIONS = {"blocks": [(8, 128, 128), (16, 128, 256)]}
DOMAIN = {"dtypes": ["float32", "bfloat16"], "sizes": {"m": {"max": 40}, "k": {"max": 600}, "n": {"max": 300}}}


def kernel(x, w, scale, *, blocks):
    return shipped.quantized_matmul_kernel(x, w, scale, x_q_dtype=w.dtype, tuned_value=shipped.TunedValue(*blocks))
