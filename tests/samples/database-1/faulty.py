"""The target on which this database was made."""

import math
import os

from jax import lax


def dot_general(a, b, dimension_numbers, **options):
    k = math.prod(a.shape[axis] for axis in dimension_numbers[0][0])
    if k == 2:
        os._exit(5)
    if k == 3:
        raise ValueError("no kernel for 3")
    result = lax.dot_general(a, b, dimension_numbers, **options)
    return result * 2 if k > 8 else result
