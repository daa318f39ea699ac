"""rocBLAS's GEMM: its features, its corners and its record."""

import dataclasses
from collections.abc import Callable
from typing import Any

from opsuite.ops.base import CONTEXTS, LONG, Example, Operator
from opsuite.ops.gemm.geometry import FUNCTIONS, Gemm
from opsuite.ops.gemm.storage import Matrix, Storage
from opsuite.program.features import Feature, extent, of_sizes


def _in_a_batch(name: str, about: str, holds: Callable[[Storage], bool]) -> Feature:
    return Feature(name, f"In a batch, {about}.", lambda g: g.batch_count > 1 and any(map(holds, g.storages)))


def _slack(index: int, letter: str) -> Feature:
    about = f"The leading dimension of {letter.upper()} is larger than it must be."
    return Feature(f"ld{letter}_slack", about, lambda g: g.matrices[index].slack > 0)


FEATURES = (
    Feature("function", "The name of rocBLAS's function.", lambda g: g.function, str, FUNCTIONS),
    Feature("pointer_batched", "The matrices of a batch lie behind pointers.", lambda g: g.batching == "pointers"),
    Feature("strided_batched", "The matrices of a batch lie at a stride.", lambda g: g.batching == "strided"),
    Feature("batched", "There is a batch.", lambda g: g.batch_count > 1),
    Feature("batch", "The size of the batch.", lambda g: g.batch_count, int),
    Feature("ex", "It is an `_ex` function.", lambda g: g.form == "ex"),
    Feature("ext2", "It is `gemm_ext2`.", lambda g: g.form == "ext2"),
    Feature("separate_d", "D is another buffer than C.", lambda g: g.d),
    Feature(
        "ldd_differs", "C and D have different leading dimensions.", lambda g: g.storages[2].ld != g.storages[3].ld
    ),
    Feature("compute_f32", "It computes in float32 for a narrower result.", lambda g: g.compute_f32),
    Feature("a_transposed", "A is transposed.", lambda g: g.a.trans != "N"),
    Feature("b_transposed", "B is transposed.", lambda g: g.b.trans != "N"),
    Feature("a_conjugated", "A is conjugated.", lambda g: g.a.trans == "C"),
    Feature("b_conjugated", "B is conjugated.", lambda g: g.b.trans == "C"),
    Feature("conjugated", "A or B is conjugated.", lambda g: "C" in (g.a.trans, g.b.trans)),
    *(_slack(index, letter) for index, letter in enumerate("abcd")),
    _in_a_batch("batch_gap", "the matrices have gaps between them", lambda s: s.stride > s.span),
    _in_a_batch("stride_zero", "one matrix serves all", lambda s: s.stride == 0 < s.span),
    _in_a_batch("batch_overlap", "the matrices overlap", lambda s: 0 < s.stride < s.span),
    Feature(
        "element_step",
        "The elements of a column have gaps between them.",
        lambda g: any(m.step > 1 for m in g.matrices),
    ),
    Feature("c_broadcast", "C has one value for each column.", lambda g: g.c.step == 0),
    Feature("alpha_is_zero", "Alpha is 0.", lambda g: complex(g.alpha, g.alpha_imag) == 0),
    Feature("scaled", "Alpha is neither 0 nor 1.", lambda g: complex(g.alpha, g.alpha_imag) not in (0, 1)),
    Feature("reads_c", "Beta is not 0.", lambda g: g.beta or g.beta_imag),
    Feature("scales_c", "Beta is neither 0 nor 1.", lambda g: complex(g.beta, g.beta_imag) not in (0, 1)),
    Feature("complex_scalar", "Alpha or beta has an imaginary part.", lambda g: g.alpha_imag or g.beta_imag),
    Feature("k_is_zero", "The sums have no term.", lambda g: g.k == 0),
    Feature("quick_return", "The result is empty.", lambda g: 0 in (g.m, g.n, g.batch_count)),
    *extent("m", "The rows of the result.", lambda g: g.m),
    *extent("k", "The length of the sums.", lambda g: g.k),
    *extent("n", "The columns of the result.", lambda g: g.n),
    *of_sizes(lambda g: (g.m, g.n, g.k, g.batch_count)),
)


def _gemm(**fields: Any) -> Gemm:
    return dataclasses.replace(Gemm(m=3, n=4, k=5), **fields)


def _examples() -> dict[str, Example]:
    strided = {"batching": "strided", "batch_count": 3}
    return {
        "pointer_batched": _gemm(batching="pointers", batch_count=3),
        "strided_batched": _gemm(**strided),
        "ex": (_gemm(form="ex"), "int8", "int32"),
        "ext2": _gemm(form="ext2", d=Matrix(trans="T", slack=1)),
        "separate_d": _gemm(form="ex", beta=1, c=Matrix(slack=1), d=Matrix(slack=2)),
        "compute_f32": (_gemm(form="ex", k=40, compute_f32=True), "bfloat16"),
        "a_transposed": _gemm(a=Matrix(trans="T")),
        "b_transposed": _gemm(b=Matrix(trans="T")),
        "conjugated": (_gemm(a=Matrix(trans="C"), b=Matrix(trans="C")), "complex64"),
        "lda_slack": _gemm(a=Matrix(slack=2)),
        "ldb_slack": _gemm(b=Matrix(slack=2)),
        "ldc_slack": _gemm(c=Matrix(slack=2)),
        "batch_gap": _gemm(**strided, a=Matrix(gap=1), b=Matrix(gap=2), c=Matrix(gap=3)),
        "stride_zero": _gemm(**strided, b=Matrix(shared=True)),
        "batch_overlap": _gemm(**strided, a=Matrix(gap=-4)),
        "element_step": _gemm(form="ext2", a=Matrix(step=2), c=Matrix(step=3)),
        "c_broadcast": _gemm(form="ext2", beta=1, c=Matrix(step=0), d=Matrix()),
        "alpha_is_zero": _gemm(alpha=0, beta=2),
        "scaled": _gemm(alpha=-0.5),
        "reads_c": _gemm(beta=3),
        "complex_scalar": (_gemm(alpha=2, alpha_imag=-1, beta_imag=1), "complex64"),
        "k_is_zero": _gemm(k=0, beta=2),
        "quick_return": _gemm(m=0, beta=2, c=Matrix(slack=2)),
        "ragged_tile": _gemm(m=33, n=17, k=129),
        "long_axis": _gemm(m=2, n=2, k=LONG),
    }


OPERATOR = Operator(
    geometry=Gemm,
    features=FEATURES,
    examples=_examples,
    share=6,
    functions=("dot_general",),
    contexts=tuple(kind for kind in CONTEXTS if kind != "doors"),
    takes_whole_target=True,
    special_fills=False,
)
