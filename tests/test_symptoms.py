import signal

import pytest
from core_tools import matmul
from stand_in import StandIn

from opsuite.cases.context import Constant, Context, Placement, Sharding
from opsuite.protocol.requests import Check
from opsuite.results import symptoms
from opsuite.results.outcome import Outcome
from opsuite.subjects.refusals import is_refusal
from opsuite.workers.verdicts import Verdicts


class JaxRuntimeError(RuntimeError):
    pass


@pytest.mark.parametrize(
    "error",
    [
        NotImplementedError("no gradient"),
        JaxRuntimeError("UNIMPLEMENTED: Can't lower one or more integer convolutions"),
        JaxRuntimeError("INVALID_ARGUMENT: Unsupported dot precision algorithm: 12"),
        JaxRuntimeError("INVALID_ARGUMENT: Algorithm not supported by the emitter"),
        JaxRuntimeError("INVALID_ARGUMENT: Unsupported primitive type S4"),
        TypeError("lax.dot_general argument type error: float8_e5m2, float8_e5m2fnuz"),
        ValueError("The precision 'TF32_TF32_F32' is not supported by dot_general on CPU"),
    ],
)
def test_clean_refusals(error):
    assert is_refusal(error)


@pytest.mark.parametrize(
    "error",
    [
        JaxRuntimeError("INTERNAL: RET_CHECK failure (x.cc:1) a == b"),
        JaxRuntimeError("INVALID_ARGUMENT: The element types of the operands to Pad do not match."),
        ValueError("UNIMPLEMENTED"),
        TypeError("f() got an unexpected keyword argument 'out_sharding'"),
    ],
)
def test_other_exceptions_are_findings_unless_the_user_says_otherwise(error):
    assert not is_refusal(error)
    assert is_refusal(error, [f"^{type(error).__name__}: {str(error)[:3]}"])


def died(log, status=-signal.SIGABRT):
    return symptoms.of_death(status, None, log, "compiling")


def test_a_failed_check_is_one_symptom_whatever_its_numbers():
    first = died("noise\nF0101 10:00:00.1  77 shape.cc:10] Check failed: a == b (1 vs. 2) f32[3]{0}\n  @ 0x1 Run()")
    second = died("F0202 11:11:11.2 901 shape.cc:12] Check failed: a == b (40 vs. -7) bf16[9,9]{1,0}")
    other = died("F0202 11:11:11.2 901 shape.cc:12] Check failed: a < c (40 vs. -7)")
    assert first.same_symptom(second) and not first.same_symptom(other)
    assert first.specific and first.summary.startswith("SIGABRT: shape.cc:10: Check failed: a == b (1 vs. 2)")


def test_a_stray_write_is_one_symptom_however_it_ends():
    assert died("free(): invalid pointer").same_symptom(died("", -signal.SIGSEGV))
    assert died("invalid fastbin entry (free)").same_symptom(died("", -signal.SIGSEGV))
    assert not died("", -signal.SIGSEGV).specific


def test_messages_lose_shapes_dtypes_and_instructions():
    texts = (
        "Expected f32[1,2] but got f32[4,2]: %dot.3 = f32[4,2]{1,0} dot(%a, %b)",
        "Expected s8[] but got s8[7]: %conv.9 = s8[7]{0} convolution(%x)",
    )
    assert len(set(map(symptoms.normalised, texts))) == 1


def settled(verdicts, case, refusal, others):
    worker = StandIn([])
    worker.run = lambda each, **_: refusal if each == case else others(each)
    return verdicts.of(worker, Check(case))


@pytest.mark.parametrize(
    ("ordinary", "verdict"), [("pass", "error"), ("unsupported", "unsupported"), ("crash", "unsupported")]
)
def test_a_refusal_is_an_error_only_where_ordinary_sizes_pass(ordinary, verdict):
    refusal, tried = Outcome("unsupported", "UNIMPLEMENTED", "UNIMPLEMENTED", True, "compiling"), []
    outcome = settled(Verdicts(), matmul(1, 3, 9), refusal, lambda case: tried.append(case) or Outcome(ordinary))
    assert (outcome.verdict, tried) == (verdict, [matmul(4, 4, 8)])


def test_a_hang_is_kept_where_the_run_ends_during_its_second_try():
    hang = Outcome("hang", "no answer", "hang while running")
    worker = StandIn([])
    worker.run = lambda *_, **__: worker.cancelled.set() or hang
    assert Verdicts().of(worker, Check(matmul(2, 2, 2))) == hang


def test_a_refusal_at_all_sizes_under_one_setting_says_nothing_of_another():
    refusal, refusals = Outcome("unsupported", "UNIMPLEMENTED", "UNIMPLEMENTED", True, "compiling"), Verdicts()
    without_library = matmul(1, 3, 9, context=Context(compiler_setting="no_library_fusions"))
    assert settled(refusals, without_library, refusal, lambda _: refusal) == refusal
    assert settled(refusals, matmul(1, 3, 9), refusal, lambda _: Outcome("pass")).verdict == "error"


@pytest.mark.parametrize("constants", [(Constant(0), Constant(1)), (Constant(1, "zero"),)])
def test_a_pass_that_constants_may_have_folded_away_says_nothing_of_a_refusal(constants):
    refusal = Outcome("unsupported", "no such algorithm", "no such algorithm", True, "compiling")
    case = matmul(1, 3, 9, context=Context(constants=constants))
    assert settled(Verdicts(), case, refusal, lambda _: Outcome("pass")) == refusal


def test_a_collective_that_only_an_uneven_split_needs_may_be_refused():
    refusal = Outcome("unsupported", "no AllReduce", "no AllReduce", True, "compiling")
    uneven = matmul(3, 2, 2, context=Context(sharding=Sharding(mesh=(2,), splits=(Placement(0, 0),))))
    assert settled(Verdicts(), uneven, refusal, lambda _: Outcome("pass")) == refusal


def test_a_device_error_has_one_symptom_whichever_call_reports_it():
    calls = (
        "INTERNAL: Error recording CUDA event",
        "INTERNAL: Failed to enqueue async memset [executable_name='jit_f1']",
    )
    assert len({symptoms.normalised(f"JaxRuntimeError: {call}: CUDA_ERROR_ILLEGAL_ADDRESS") for call in calls}) == 1


def test_mlirs_names_of_narrow_floats_are_no_part_of_a_symptom():
    assert symptoms.normalised("Got: 'f8E4M3B11FNUZ' and 'f4E2M1FN'") == "Got: 'T' and 'T'"


def test_protobufs_random_marker_is_no_part_of_a_symptom():
    lines = (f"A dimension number is not unique in Dot: goo.gle/debug{word}" for word in ("str", "only", "proto"))
    assert set(map(symptoms.normalised, lines)) == {"A dimension number is not unique in Dot"}


def test_a_crash_with_a_stack_of_llvm_names_the_first_frame_after_the_handlers():
    log = """Stack dump:
 #0 0x00007f97410 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) Signals.cpp:0:0
 #1 0x00007f97411 SignalHandler(int, siginfo_t*, void*) Signals.cpp:0:0
 #2 0x00007f97412 (libc.so.6+0x3c050)
 #3 0x00007f97413 mlir::Pad::rewrite(mlir::Operation*) Pad.cpp:0:0
 #4 0x00007f97414 mlir::PassManager::run(mlir::Operation*) Pass.cpp:0:0
#25 0x000000002016ae _start (compile+0x2016ae)
"""
    outcome = symptoms.of_death(-11, None, log, "compiling")
    assert outcome.summary == "SIGSEGV while compiling: mlir::Pad::rewrite(mlir::Operation*) Pad.cpp:0:0"
    assert outcome.trace.log.startswith(" #3 ")


def test_a_symptom_is_the_same_wherever_the_operation_was_written():
    places = "<opsuite case>:6:11", "/data/reports/repro.py:14:11"
    (symptom,) = {symptoms.normalised(f"UNKNOWN: {place}: error: failed to legalize 'chlo.erfc'") for place in places}
    assert "chlo.erfc" in symptom


def test_a_fusion_without_a_kernel_is_told_apart_by_what_it_computes():
    def origin(computation, reason, dtype="bf16"):
        fusion = f"%fusion = {dtype}[1,1]{{1,0}} fusion(%a, %b), kind=kCustom, calls=%{computation}, metadata={{}}"
        try:
            raise JaxRuntimeError(f"INTERNAL: No supported config found for HLO: {fusion}\n - {reason}")
        except JaxRuntimeError as error:
            return symptoms.of_exception(error, "compiling", False).trace.origin

    scaled = origin("fusion_scaled-dot", "UNIMPLEMENTED: Unsupported constant type")
    assert scaled == origin("fusion_scaled-dot.1", "INTERNAL: cuDNN frontend error")
    assert len({scaled, *(origin("gemm_fusion_dot", "UNIMPLEMENTED", dtype) for dtype in ("bf16", "s32"))}) == 3


def test_a_secret_from_the_environment_gives_way_to_its_name(monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "abcdefgh123")
    assert symptoms.first_line(OSError("refused abcdefgh123")) == "OSError: refused $HUB_TOKEN"
