"""Each kind of subject is one class, and nothing else asks which kind it has."""

import types

import pytest
from core_tools import drawn, matmul, write_target
from jax import lax
from judging import Here

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import InputError
from opsuite.ops.conv.geometry import Conv
from opsuite.oracle.fills import Fills
from opsuite.protocol.target import Target
from opsuite.results.outcome import Outcome
from opsuite.subjects import loading
from opsuite.subjects.base import Subject
from opsuite.subjects.executable import Executable


class NumPyLibrary(Subject):
    """A whole new kind: a library that multiplies NumPy's matrices, with no JAX in it."""

    domain = Domain(ops=["dot"], contexts=[], where={"matmul": True})

    def __init__(self, function):
        self.members = {"numpy_matmul": function}

    @classmethod
    def of(cls, target, namespace):
        return cls(namespace.numpy_matmul) if hasattr(namespace, "numpy_matmul") else None

    def executable(self, case, options):
        return LibraryCall(self.members["numpy_matmul"])


class LibraryCall(Executable):
    def __init__(self, function):
        self._function = function

    def stablehlo(self):
        return ""

    def compile(self):
        pass

    def results(self, arrays):
        return [[self._function(*arrays.values())]]


def test_a_new_kind_of_subject_needs_no_other_change():
    loading._kinds.cache_clear()
    library = Here(numpy_matmul=lambda a, b: a[:, :8] @ b[:8])
    assert library.judge(matmul(2, 8, 3)).passed
    assert library.judge(matmul(2, 9, 3)).verdict == "wrong"
    assert library.judge(Case(Conv())).verdict == "unsupported"


@pytest.mark.parametrize(
    ("members", "kind"),
    [
        ({"dot_general": print}, "Functions"),
        ({"compile_stablehlo": print}, "Compiler"),
        ({"kernel": print, "reference": print, "ARGS": {"x": "n"}}, "KernelFile"),
        ({"kernel": print, "reference": print, "dot_general": print}, "Functions"),
        ({"function": print, "args": ()}, "AlteredJax"),
    ],
)
def test_what_a_target_defines_decides_its_kind(members, kind):
    assert type(loading.subject_of(Target("here", "object"), types.SimpleNamespace(**members))).__name__ == kind


def test_a_target_of_no_kind_is_told_what_it_could_define():
    with pytest.raises(InputError, match="defines none of these: .*`kernel` and `reference`"):
        Here(something=print)


def test_a_misspelt_domain_is_refused(tmp_path):
    with pytest.raises(InputError, match="DOMIAN means nothing here; did you mean DOMAIN"):
        Here(write_target(tmp_path, "pass", top="DOMIAN = {'dtypes': ['float32']}"))


def test_a_case_that_never_calls_the_target_is_idle():
    def refusing(*_, **__):
        raise NotImplementedError

    target = Here(conv_general_dilated=refusing, dot_general=refusing)
    assert target.judge(matmul(2, 3, 2)).verdict == "unsupported"
    assert not Here(dot_general=lax.dot_general).judge(matmul(2, 3, 2)).idle
    outcomes = (target.judge(case) for case in drawn(60, ops=["gemm", "attention", "graph"]))
    passes = [outcome for outcome in outcomes if outcome.passed]
    assert passes and all(outcome.idle for outcome in passes)


def test_a_kernel_s_reference_is_read_once_for_its_argument_types():
    calls = []
    kernel = Here(ARGS={"x": "n"}, kernel=lambda x: -x, reference=lambda x: calls.append(x) or -x)
    case = Case.from_json({"op": "kernel", "geometry": {"sizes": {"n": 3}, "options": {}}})
    assert kernel.judge(case).passed
    once = len(calls)
    assert kernel.judge(case).passed and kernel.modules(case).stablehlo
    assert len(calls) == once


def test_a_failure_keeps_its_data_whatever_becomes_of_the_fills(monkeypatch):
    target = Here(dot_general=lambda a, b, *rest, **options: lax.dot_general(abs(a), b, *rest, **options))
    first = Outcome.from_json(target.judge(matmul(2, 5, 2)).to_json())
    monkeypatch.setattr(Fills, "__iter__", lambda _: iter(()))
    assert target.judge(matmul(2, 5, 2)).verdict == "skipped"
    assert target.judge(matmul(2, 5, 2), data=first.data).mismatch.digest == first.mismatch.digest
