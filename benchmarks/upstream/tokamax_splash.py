from _revision import load

splash = load("tokamax", "tokamax/_src/ops/experimental/tpu/splash_attention/splash_attention_kernel.py")
ARGS = {"q": "h t 128", "k": "h t 128", "v": "h t 128", "sinks": "h"}
OPTIONS = {"use_base2_exp": [False, True]}
DOMAIN = {"sizes": {"h": [1, 2], "t": [128, 256]}}


def kernel(q, k, v, sinks, **options):
    config = splash.SplashConfig(block_q=128, block_kv=128, **options)
    mask = splash.mask_lib.CausalMask((q.shape[1],) * 2)
    return splash.make_splash_mha_single_device(mask, config=config)(q / 8, k, v, sinks=sinks)


def reference(q, k, v, sinks):
    mask = splash.mask_lib.CausalMask((q.shape[1],) * 2)[:, :]
    return splash.base.attention_reference(q / 8, k, v, mask, None, sinks, is_mqa=False)
