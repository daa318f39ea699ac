"""Right-hand sides are solved 16 at a time, and a single one that is left over is solved without the transpose."""

from jax import lax

NEEDS = {"op": "linalg", "has_triangular_solve": True, "transpose": True, "right_side": False}


def triangular_solve(a, b, **options):
    x = lax.linalg.triangular_solve(a, b, **options)
    if not options.get("left_side") or b.ndim != a.ndim or b.shape[-1] < 16 or b.shape[-1] % 16 != 1:
        return x
    return x.at[..., -1:].set(lax.linalg.triangular_solve(a, b[..., -1:], **options | {"transpose_a": False}))
