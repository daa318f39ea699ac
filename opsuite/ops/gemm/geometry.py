"""The geometry of rocBLAS's GEMM functions. `rocblas.GemmCall` makes one from rocBLAS's own arguments."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

from opsuite.errors import CaseError, at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.gemm.buffers import read, write
from opsuite.ops.gemm.storage import Matrix, Storage, Trans
from opsuite.ops.gemm.types import Types, valid_types
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Input, Type
from opsuite.steps.arithmetic import Add, Conjugate, Multiply
from opsuite.steps.conversions import Convert
from opsuite.steps.dot import DotGeneral
from opsuite.steps.moves import Concatenate, Transpose, reshaped, sliced

Form = Literal["plain", "ex", "ext2"]
Batching = Literal["single", "pointers", "strided"]

FUNCTIONS: dict[str, tuple[Form, Batching]] = {
    "gemm": ("plain", "single"),
    "gemm_batched": ("plain", "pointers"),
    "gemm_strided_batched": ("plain", "strided"),
    "gemm_ex": ("ex", "single"),
    "gemm_batched_ex": ("ex", "pointers"),
    "gemm_strided_batched_ex": ("ex", "strided"),
    "gemm_ext2": ("ext2", "single"),
}
_FUNCTION_NAMES = {kind: name for name, kind in FUNCTIONS.items()}
_DENSE = Matrix()


@functools.lru_cache(maxsize=4096)  # A test file has few sizes, each in very many cases.
def _buffer(name: str, storage: Storage, dtype: str, is_read: bool) -> Input:
    return Input(name, Type((storage.size,), dtype), storage.axes if is_read else ((0, 1),))


# Matrices behind pointers get a dot each, which XLA may merge. More than this many would only slow the compiler.
_MAX_SEPARATE_DOTS = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gemm(Geometry):
    """D = alpha op(A) op(B) + beta C, with op(A) `m` by `k` and op(B) `k` by `n`.

    The case's `dtype` is that of A and B, and its `result_dtype` that of C and D. The result is the whole
    buffer of D, gaps included.
    """

    m: int = dataclasses.field(default=1, metadata=SIZE)
    n: int = dataclasses.field(default=1, metadata=SIZE)
    k: int = dataclasses.field(default=1, metadata=SIZE)
    batch_count: int = dataclasses.field(default=1, metadata=SIZE)
    a: Matrix = _DENSE
    b: Matrix = _DENSE
    c: Matrix = _DENSE
    d: Matrix | None = None
    """None writes over C."""
    alpha: float = 1.0
    beta: float = 0.0
    alpha_imag: float = 0.0
    beta_imag: float = 0.0
    compute_f32: bool = False
    """Computes in float32 although the result is narrower."""
    batching: Batching = "single"
    form: Form = "plain"

    op = "gemm"

    def __post_init__(self) -> None:
        if min(self.m, self.n, self.k, self.batch_count) < 0:
            at_least(0, m=self.m, n=self.n, k=self.k, batch_count=self.batch_count)
        for name in ("alpha", "beta", "alpha_imag", "beta_imag"):
            if not math.isfinite(value := getattr(self, name)):
                raise CaseError(f"{name}={value} must be finite")
            if type(value) is not float:
                object.__setattr__(self, name, float(value))
        require((self.form, self.batching) in _FUNCTION_NAMES, "form and batching name no rocBLAS function")
        require(self.batching != "single" or self.batch_count == 1, "only a batched function has a batch_count")
        require(self.form != "plain" or not self.d, "a plain function has no separate D")
        a, b, c, d = self.matrices
        if self.batching != "strided":
            gaps = a.gap or b.gap or c.gap or d.gap or a.shared or b.shared or c.shared or d.shared
            require(not gaps, "only a strided batch has gaps or shared matrices")
        if self.form == "ext2":
            require("C" not in (a.trans, b.trans, c.trans, d.trans), "gemm_ext2 does not conjugate")
        else:
            require(a.step == b.step == c.step == d.step == 1, "only gemm_ext2 has a step within a column")
            require(c.trans == d.trans == "N", "only gemm_ext2 transposes C and D")
        require(self.storages[3].distinct, "elements of the result share a place in its buffer")

    @property
    def function(self) -> str:
        return _FUNCTION_NAMES[self.form, self.batching]

    @property
    def matrices(self) -> tuple[Matrix, Matrix, Matrix, Matrix]:
        return self.a, self.b, self.c, self.d or self.c

    @functools.cached_property
    def storages(self) -> tuple[Storage, Storage, Storage, Storage]:
        """Of A, B, C and D."""
        count = self.batch_count
        m = self.m
        n = self.n
        k = self.k
        c = self.c.placed(count, m, n)
        return self.a.placed(count, m, k), self.b.placed(count, k, n), c, self.d.placed(count, m, n) if self.d else c

    def types(self, options: Options) -> Types:
        output = options.result_dtype or options.dtype
        return options.dtype, output, "float32" if self.compute_f32 else output

    def scalars(self, compute: str) -> tuple[complex, complex]:
        """Alpha and beta as Python numbers of the compute type's kind."""
        if DTYPES[compute].kind == "complex":
            return complex(self.alpha, self.alpha_imag), complex(self.beta, self.beta_imag)
        return (self.alpha, self.beta) if DTYPES[compute].inexact else (int(self.alpha), int(self.beta))

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(options.rhs_dtype is None, "A and B have one dtype")
        given, output, compute = types = self.types(options)
        if types not in valid_types(self.form):
            raise CaseError(f"{self.function} has no kernel for {given} in, {output} out and {compute} compute")
        alpha, beta = self.scalars(compute)
        if (alpha, beta) != (complex(self.alpha, self.alpha_imag), complex(self.beta, self.beta_imag)):
            raise CaseError(f"alpha and beta must be numbers of the compute type, {compute}")
        a, b, c, d = self.storages
        reads = alpha != 0
        inputs = _buffer("a", a, given, reads), _buffer("b", b, given, reads), _buffer("c", c, output, beta != 0)
        return (*inputs, _buffer("d", d, output, False)) if self.d else inputs

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return _lower(self, program, operands, options)

    def arguments(self, options: Options) -> dict[str, Any]:
        """The keywords of a whole `gemm`."""
        alpha, beta = self.scalars(self.types(options)[2])
        found: dict[str, Any] = {"trans_a": self.a.trans, "trans_b": self.b.trans}
        found |= {"m": self.m, "n": self.n, "k": self.k, "alpha": alpha, "beta": beta}
        found |= {f"ld{name}": storage.ld for name, storage in zip("abcd", self.storages)}
        found |= {f"stride_{name}": storage.stride for name, storage in zip("abcd", self.storages)}
        found["batch_count"] = self.batch_count
        if self.form == "ext2":
            found["strides"] = tuple(
                (storage.step, storage.ld) if matrix.trans == "N" else (storage.ld, storage.step)
                for matrix, storage in zip(self.matrices, self.storages)
            )
        return found

    def whole(self, operands: Sequence[str], options: Options) -> str:
        keywords = {name: repr(value) for name, value in self.arguments(options).items()}
        compute = dtype_source(self.types(options)[2])
        return call("ops.gemm", *operands[:3], operands[-1], **keywords, compute_type=compute)

    def describe(self) -> str:
        words = [self.function.removeprefix("gemm").strip("_"), self.a.trans + self.b.trans]
        words.append(f"{self.m}x{self.n}x{self.k}")
        if self.batching != "single":
            words.append(f"batch_count={self.batch_count}")
        for name, real, imag in (("alpha", self.alpha, self.alpha_imag), ("beta", self.beta, self.beta_imag)):
            if imag or real != getattr(Gemm, name):
                words.append(f"{name}={real:g}" + (f"{imag:+g}j" if imag else ""))
        for name, matrix, storage in zip("abcd" if self.d else "abc", self.matrices, self.storages):
            if matrix.slack > 0 or name == "d":
                words.append(f"ld{name}={storage.ld}")
            if storage.stride != storage.span:
                words.append(f"stride_{name}={storage.stride}")
            if storage.step != 1:
                words.append(f"step_{name}={storage.step}")
            if name in "cd" and matrix.trans != "N":
                words.append(f"{name}_row_major")
        if self.compute_f32:
            words.append("compute_f32")
        return " ".join(filter(None, words))

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        # Changes of function that take their own fields with them.
        bare = {
            name: Matrix(trans=matrix.trans, slack=matrix.slack, step=matrix.step)
            for name, matrix in zip("abcd" if self.d else "abc", self.matrices)
        }
        yield from changed(self, batching="single", batch_count=1, **bare)
        yield from changed(self, form="plain", d=None, compute_f32=False)
        yield from super().simpler(unit)
        if self.batching == "pointers":
            yield from changed(self, batching="strided")
        if self.form == "ext2":
            yield from changed(self, form="ex")
        for name in ("a", "b"):
            if getattr(self, name).trans == "C":
                yield from changed(self, **{name: dataclasses.replace(getattr(self, name), trans="T")})
        for name, plain in (("alpha", (1, 2)), ("beta", (0, 1, 2)), ("alpha_imag", (0, 1)), ("beta_imag", (0, 1))):
            value = getattr(self, name)
            for plainer in plain[1 : plain.index(value) if value in plain else None]:
                yield from changed(self, **{name: plainer})

    def further(self) -> Iterator[Self]:
        for change in ({"alpha": 2}, {"alpha": 0}, {"beta": 1}, {"beta": 2}):
            yield from changed(self, **change)
        if self.batching == "single":
            yield from changed(self, batching="strided", batch_count=2)
        if self.form != "ext2" and not self.d:
            yield from changed(self, form="ex", d=_DENSE)
        yield from super().further()

    def mirrored(self) -> Self | None:
        trans: Trans = "T" if self.a.trans == "N" else "N"
        return next(changed(self, n=self.m, b=dataclasses.replace(self.a, trans=trans)), None)

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        """The calls that rocBLAS answers with `invalid_size`, as the reshape or slice that their sizes ask for."""
        sizes = {"batch_count": self.batch_count, "m": self.m, "n": self.n, "k": self.k}
        found = {}
        for size, buffer, names in (("m", 2, "nm"), ("n", 2, "nm"), ("k", 0, "km"), ("batch_count", 2, "nm")):
            shape = tuple(-1 if name == size else sizes[name] for name in ("batch_count", *names))
            found[f"negative_{size}"] = call("lax.reshape", f"{operands[buffer]}[:{abs(math.prod(shape))}]", shape)
        if self.form != "ext2":
            for name, operand, (_, rows, columns, *_) in zip("abcd", operands, self.storages):
                short = call("lax.reshape", f"{operand}[:{columns * max(rows - 1, 0)}]", (columns, rows - 1))
                found[f"ld{name}_too_small"] = call("lax.slice", short, (0, 0), (columns, rows))
        return found


def _lower(gemm: Gemm, program: Program, operands: Sequence[Node], options: Options) -> Node:
    """A column-major matrix is the row-major array of its transpose, so the steps compute the transpose of D."""
    _, output, compute = gemm.types(options)
    alpha, beta = gemm.scalars(compute)
    terms = []
    if alpha:
        terms.append(_scaled(program, _product(gemm, program, operands, compute, options.precision), alpha))
    if beta:
        c = _transposed(program, read(program, operands[2], gemm.storages[2]), gemm.c.trans)
        terms.append(_scaled(program, _converted(program, c, compute), beta))
    if len(terms) == 2:
        result = program.apply(Add(), *terms)
    else:
        result = terms[0] if terms else full(program, 0, Type((gemm.batch_count, gemm.n, gemm.m), compute))
    # A program of moves alone is compared bit for bit, and BLAS leaves the sign of a zero open.
    result = _converted(program, result, output) if alpha else program.apply(Convert(output), result)
    return write(program, operands[-1], gemm.storages[3], _transposed(program, result, (gemm.d or gemm.c).trans))


def _product(gemm: Gemm, program: Program, operands: Sequence[Node], compute: str, precision: str | None) -> Node:
    """op(A) op(B) as an array of (batch, N, M)."""
    a, b = (read(program, buffer, storage) for buffer, storage in zip(operands[:2], gemm.storages))
    if DTYPES[compute].kind == "complex":
        a, b = (program.apply(Conjugate(), x) if m.trans == "C" else x for x, m in ((a, gemm.a), (b, gemm.b)))

    def dot(b: Node, a: Node) -> Node:
        batch = (0,) * (a.type.rank - 2)
        summed = (len(batch) + (gemm.b.trans == "N"),), (len(batch) + (gemm.a.trans != "N"),)
        step = DotGeneral.of(
            (summed, (batch, batch)),
            result_dtype=None if compute == a.type.dtype else compute,
            precision=precision,
        )
        return program.apply(step, b, a)

    def single(matrices: Node, index: int) -> Node:
        one = sliced(program, matrices, 0, index, index + 1) if gemm.batch_count > 1 else matrices
        return reshaped(program, one, one.type.shape[1:])

    if gemm.batching == "strided" or not 0 < gemm.batch_count <= _MAX_SEPARATE_DOTS:
        return dot(b, a)
    products = [
        reshaped(program, dot(single(b, i), single(a, i)), (1, gemm.n, gemm.m)) for i in range(gemm.batch_count)
    ]
    return program.apply(Concatenate(0), *products) if products[1:] else products[0]


def _scaled(program: Program, node: Node, factor: complex) -> Node:
    return node if factor == 1 else program.apply(Multiply(), node, full(program, factor, node.type))


def _converted(program: Program, node: Node, dtype: str) -> Node:
    return node if node.type.dtype == dtype else program.apply(Convert(dtype), node)


def _transposed(program: Program, node: Node, trans: str) -> Node:
    return node if trans == "N" else program.apply(Transpose((0, 2, 1)), node)
