"""The integer kernel for a transposed right operand unpacks its contracting axes as if there were one."""

from _common import contraction

NEEDS = {"op": "dot", "dtype_family": "integer", "rhs_transposed": True, "several_contracting_axes": True}


@contraction(when=lambda d: "int" in d.dtype and not d.dtype.endswith("int4") and d.rhs_transposed and d.summed)
def dot_general(d, a, b):
    (k,) = d.summed
    return d(a[:, :, :k], b[:, :k])
