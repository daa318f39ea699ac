import os

import jax.numpy as jnp
import numpy as np
from _revision import load

splash = load("jax", "jax/experimental/pallas/ops/tpu/splash_attention/splash_attention_kernel.py")
ARGS = {"q": "1 t 128", "k": "1 t 128", "v": "1 t 128"}
# Local masks were mended only after this revision.
OPTIONS = {
    "kind": ["causal", "padded"] if os.environ["OPSUITE_REVISION"].startswith("55c9") else ["causal", "local", "padded"]
}
DOMAIN = {"sizes": {"t": [256, 384, 512]}}


class Window(splash.mask_lib._ComputableMask):
    """A mask that the kernel works out from a function, as its causal one."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def mask_of(kind, t):
    masks, padded = splash.mask_lib, np.tri(t, dtype=bool) & (np.arange(t) >= 128)[:, None]
    each = {"causal": masks.CausalMask((t, t)), "local": Window((t, t), lambda q, k: (q >= k) & (q < k + 100))}
    return masks.MultiHeadMask([each.get(kind, masks.NumpyMask(padded))])


def kernel(q, k, v, *, kind):
    return splash.make_splash_mha_single_device(mask_of(kind, q.shape[1]))(q / 8, k, v)


def reference(q, k, v, *, kind):
    mask = mask_of(kind, q.shape[1])[:, :, :]
    return jnp.where(
        mask.any(-1, keepdims=True), splash.attention_reference(mask[0], q[0] / 8, k[0], v[0], None), jnp.nan
    )
