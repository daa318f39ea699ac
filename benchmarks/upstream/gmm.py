from _revision import load

gmm = load("tpu-inference", "tpu_inference/kernels/megablox/gmm.py").gmm
reference = load("tpu-inference", "tests/kernels/gmm_test.py", "reference_gmm")
ARGS = {"x": "m k", "w": "g k n", "sizes": {"shape": "g", "partitions": "m"}}
OPTIONS = {"tiling": [(8, 128, 128), (16, 256, 128)]}
DOMAIN = {"sizes": {"m": {"multiple": "tiling[0]", "max": 48}, "g": {"max": 5}, "k": [128, 256], "n": [128, 256]}}


def kernel(x, w, sizes, *, tiling):
    return gmm(x, w, sizes, x.dtype, tiling=tiling)
