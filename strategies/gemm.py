"""Draws rocBLAS GEMMs."""

from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.context import Context
from opsuite.errors import require
from opsuite.ops.gemm.geometry import FUNCTIONS, Gemm
from opsuite.ops.gemm.storage import Matrix
from opsuite.ops.gemm.types import Types, valid_types
from opsuite.program.dtypes import DTYPES
from opsuite.strategies.sketch import Sketch

_FUNCTIONS = {"gemm": 5, "gemm_batched": 2, "gemm_strided_batched": 5, "gemm_ex": 4, "gemm_batched_ex": 2}
_FUNCTIONS |= {"gemm_strided_batched_ex": 5, "gemm_ext2": 3}


def draw(sketch: Sketch) -> Case:
    choices = sketch.choices
    form, batching = FUNCTIONS[choices.weighted(_functions(sketch))]
    given, output, compute = _types(sketch, form)
    kind = DTYPES[compute].kind
    slack, gaps, steps = sketch.switch(1.5), batching == "strided" and sketch.switch(1.6), form == "ext2"
    separate = form != "plain" and choices.chance(55)

    def matrix(transposes: str, written: bool) -> Matrix:
        fields: dict[str, Any] = {"trans": choices.pick(transposes)}
        if slack:
            fields["slack"] = choices.weighted({0: 3, 1: 4, 2: 2, 3: 1, 8: 1})
        if gaps:
            fields["gap"] = choices.weighted({0: 2, 1: 3, 2: 1, 7: 1} | ({} if written else {-1: 1, -3: 1}))
            fields["shared"] = not written and choices.chance(25)
        if steps:
            fields["step"] = choices.weighted({1: 5, 2: 2, 3: 1, 0: 0 if written else 3})
        return Matrix(**fields)

    inputs, outputs = ("NNT", "NNT") if form == "ext2" else ("NNTCC" if kind == "complex" else "NNNNTTTC", "N")
    fields: dict[str, Any] = {"a": matrix(inputs, False), "b": matrix(inputs, False)}
    fields |= {"c": matrix(outputs, not separate), "d": matrix(outputs, True) if separate else None}
    fractions = kind != "int"
    if sketch.switch(1.5):
        fields["alpha"] = choices.weighted({2: 4, -1: 3, 0: 4, 3: 1, -0.5: 2 * fractions, 1.1: fractions})
    if sketch.switch(1.6):
        fields["beta"] = choices.weighted({1: 4, 2: 3, -1: 2, 0.5: 2 * fractions, -0.3: fractions})
    if kind == "complex" and choices.chance(60):
        fields |= {name: choices.pick((0, 1, -2)) for name in ("alpha_imag", "beta_imag")}
    sizes = [sketch.size() for _ in "mnk"]
    if sketch.bounds.min_size == 0 and sketch.domain.multiple == 1 and choices.chance(4):
        sizes[2] = 0  # Unlike any other empty axis, this one leaves work to do.
    if batching != "single":
        sizes.append(sketch.size() if choices.chance(30) else sketch.clamp(choices.integer(2, 3)))

    def build(sizes: list[int]) -> Gemm:
        named: dict[str, Any] = dict(zip(("m", "n", "k", "batch_count"), sizes))
        return Gemm(**named, **fields, compute_f32=compute != output, batching=batching, form=form)

    # rocBLAS repeats only these two functions on several threads and devices.
    concurrent = batching == "single" and form != "ext2" and choices.chance(10)
    context = Context(threads=choices.integer(2, 4), every_device=choices.chance(40)) if concurrent else Context()
    return Case(sketch.fitted(sizes, build, _cost), given, output, context=context)


def _allowed(sketch: Sketch, form: str) -> list[Types]:
    return [t for t in valid_types(form) if t[0] in sketch.domain.dtypes and t[1] in sketch.domain.results]


def _functions(sketch: Sketch) -> dict[str, int]:
    weights = {name: weight for name, weight in _FUNCTIONS.items() if _allowed(sketch, FUNCTIONS[name][0])}
    require(weights, "no type combination is allowed")
    return weights


def _types(sketch: Sketch, form: str) -> Types:
    allowed = _allowed(sketch, form)
    given = sketch.dtype([types[0] for types in allowed])
    return sketch.choices.pick([types for types in allowed if types[0] == given])


def _cost(gemm: Gemm) -> tuple[int, int]:
    elements = max(max(s.size, s.batch * s.rows * s.columns) for s in gemm.storages)
    return elements, gemm.batch_count * gemm.m * gemm.n * gemm.k + 8 * elements
