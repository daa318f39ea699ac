"""Whatever a backend does to its process costs one case."""

import dataclasses
import os
import signal
import time

import pytest
from core_tools import alive, eventually, matmul, opsuite, start, write_cases, write_target

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Neighbour, Placement, Sharding, Transform
from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.errors import CannotRun, InputError
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.expand.geometry import Expand
from opsuite.protocol.requests import Lower, Modules
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.steps.window import Window
from opsuite.triage.ledger import Ledger
from opsuite.triage.replay import replay
from opsuite.workers import local
from opsuite.workers.pool import WorkerPool
from opsuite.workers.stopwatch import Stopwatch

UNRULY = """
    if k == 2: print("F0101 00:00:00.0 1 tile.cc:7] Check failed: k < 2 (2 vs. 2)", file=sys.stderr); os.abort()
    if k == 3: os.kill(os.getpid(), signal.SIGSEGV)
    if k == 4: time.sleep(1000)
    if k == 5: hoard = [b"x" * 10**8 for _ in range(12)]; time.sleep(1000)
    if k == 6: print("giving up"); sys.exit(7)
    if k == 7: os.write(1, b'{"reply": {"verdict": "wrong"}}\\n\\xff\\x00' * 20000); os.write(2, b"junk")
    if k == 8: raise NotImplementedError("not for 8")
    if k == 9: raise KeyError("tile")
    if k == 10: return y[:1]
    if k == 11: return y.astype(jnp.bfloat16)
    if k == 12: raise NotImplementedError(f"pid={os.getpid()}")
    if k == 13: return y + jax.pure_callback(lambda: jnp.float32(next(CALLS) == 2), jnp.zeros(()))
    if k == 14: return jax.pure_callback(lambda: 1 / 0, y)
    if k == 15: return jax.pure_callback(lambda: setattr(jax, "device_put", None) or 1 / 0, y)
"""


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    target = write_target(tmp_path_factory.mktemp("target"), UNRULY, top="CALLS = iter(range(99))")
    with WorkerPool(Settings(workers=1, target=Target.named(target), max_memory=1.0)) as worker:
        yield worker


def test_a_case_that_was_killed_is_not_fixed_by_more_memory(unruly, tmp_path):
    ledger = Ledger(Database(tmp_path), unruly.info.environment, print)
    killed = unruly.run(matmul(2, 5, 2))
    assert killed.trace.max_memory == 1.0
    for limit, status in (0.5, "not checked"), (1.0, "fixed"):
        outcome = dataclasses.replace(killed, trace=dataclasses.replace(killed.trace, max_memory=limit))
        found = Finding.first_seen(matmul(2, 1, 2), outcome, "cpu", "kernel")
        assert replay(unruly, found, ledger).status == status


def pid_of(worker):
    return int(worker.run(matmul(2, 12, 2)).summary.partition("pid=")[2])


@pytest.mark.parametrize(
    ("k", "verdict", "words"),
    [
        (2, "crash", "SIGABRT: tile.cc:7: Check failed: k < 2"),
        (3, "crash", "SIGSEGV while tracing"),
        (5, "crash", "more than 1.0 GB of memory"),
        (6, "crash", "exit status 7 while tracing: giving up"),
        (7, "pass", ""),
        (8, "unsupported", "not for 8"),
        (9, "error", "KeyError: 'tile'"),
        (10, "wrong", "shape (1, 2), not (2, 2)"),
        (11, "wrong", "bfloat16, not float32"),
        (13, "wrong", "4 of 4 elements wrong"),
    ],
)
def test_each_misbehaviour_gets_its_verdict_and_the_next_case_runs(unruly, k, verdict, words):
    outcome = unruly.run(matmul(2, k, 2))
    assert outcome.verdict == verdict and words in outcome.summary
    assert unruly.run(matmul(2, 1, 2)).verdict == "pass"


def test_a_hang_is_killed(unruly):
    pid = pid_of(unruly)
    assert unruly.run(matmul(2, 4, 2), patience=0.1).verdict == "hang"
    assert not alive(pid) and unruly.run(matmul(2, 1, 2)).passed


def test_a_case_that_hangs_while_it_is_traced_has_no_module(tmp_path):
    target = Target.named(write_target(tmp_path, "time.sleep(1000)"))
    with WorkerPool(Settings(workers=1, timeout=1)) as pool:
        assert pool.ask(Lower(matmul(2, 2, 2), target=target)) == Modules()


def test_a_worker_that_is_held_up_is_no_hang(unruly):
    pid = pid_of(unruly)
    os.kill(pid, signal.SIGSTOP)
    try:
        watch = Stopwatch(pid)
        start = time.monotonic()
        while time.monotonic() - start < 2:
            watch.seconds()
            time.sleep(0.05)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert watch.seconds() < 0.75 * (time.monotonic() - start)


def test_an_error_on_the_device_gets_a_fresh_process(unruly):
    pid = pid_of(unruly)
    assert unruly.run(matmul(2, 9, 2)).stage == "tracing" and pid_of(unruly) == pid
    assert unruly.run(matmul(2, 14, 2)).stage == "running" and pid_of(unruly) != pid


def test_a_gpu_keeps_its_process_after_an_error_only_if_it_still_works(unruly, monkeypatch):
    pid = pid_of(unruly)
    with monkeypatch.context() as gpu:
        gpu.setattr(Settings, "kind", "gpu")
        assert unruly.run(matmul(2, 14, 2)).stage == "running"
        assert pid_of(unruly) == pid
        assert unruly.run(matmul(2, 15, 2)).stage == "running"
        assert pid_of(unruly) != pid


def test_a_worker_is_renewed_after_so_many_cases(unruly, monkeypatch):
    monkeypatch.setattr(local, "_MAX_CASES", 2)
    unruly.rest()
    pids = [pid_of(unruly) for _ in range(3)]
    assert pids[0] == pids[1] != pids[2]


def test_a_killed_supervisor_is_replaced(unruly):
    pid = pid_of(unruly)
    os.kill(os.getsid(pid), signal.SIGKILL)
    eventually(lambda: not alive(pid))
    assert unruly.run(matmul(2, 1, 2)).verdict == "crash" and unruly.run(matmul(2, 1, 2)).passed


@pytest.mark.older_jax
@pytest.mark.parametrize(
    "context",
    [
        Context(neighbours=(Neighbour("pad", 0, 2, 2, -1, 2), Neighbour("relu")), transforms=(Transform("grad"),)),
        Context(transforms=(Transform("jvp", (0, 1)), Transform("vmap", (1,), (2,), 1, 3)), eager=True),
        Context(neighbours=(Neighbour("dynamic_slice", 0, 2, 2, 9), Neighbour("dynamic_update", -1, 1, 3, 1))),
        Context(
            neighbours=(
                Neighbour("roll", 0, 2, 2),
                Neighbour("select"),
                Neighbour("product", span=2),
                Neighbour("square"),
            ),
            transforms=(Transform("scan", (0,), size=2), Transform("grad", (1,))),
        ),
        Context(sharding=Sharding(splits=(Placement(0, 0),))),
        Context(sharding=Sharding(splits=(Placement(0, 0), Placement(-1, 0)), explicit=True)),
        Context(layouts=(Placement(0, 0),), donate=True, precision="highest"),
        Context(door="conv_transpose", threads=2, every_device=True),
        Context(mistake="extra_stride"),
    ],
)
def test_jax_and_the_oracle_agree_in_every_kind_of_context(unruly, context):
    conv = Conv(batch=2, in_features=2, out_features=3, windows=(Window(size=6, kernel=2, low=1, input_dilation=2),))
    outcome = unruly.run(Case(conv, context=context), target=None)
    assert outcome.verdict == "pass", outcome


def test_arguments_that_only_jit_would_convert_are_no_finding(unruly):
    context = Context(sharding=Sharding(splits=(Placement(),), explicit=True))
    assert unruly.run(Case(Expand.of((2,), (2,), (0,)), "int4", context=context), target=None).passed


def test_what_is_too_large_is_skipped_with_its_limit(unruly):
    assert "--max-elements" in unruly.run(matmul(10**6, 1, 10**6)).summary


def test_a_cpu_gets_as_many_devices_as_a_case_needs(unruly):
    large_mesh = Context(sharding=Sharding((16,), (Placement(),)))
    assert unruly.run(matmul(2, 1, 2, context=large_mesh)).passed


def test_a_target_that_fails_to_import_says_why(tmp_path):
    target = write_target(tmp_path, "pass", top="import no_such_module")
    with (
        WorkerPool(Settings(workers=1, target=Target.named(target))) as worker,
        pytest.raises(InputError, match=r"kernel.py:4: .*no_such_module"),
    ):
        worker.run(matmul(1, 1, 1))


def test_a_missing_backend_is_never_replaced_by_another():
    with (
        WorkerPool(Settings(workers=1, backend="nonesuch")) as worker,
        pytest.raises(CannotRun, match="Install the PJRT plugin"),
    ):
        worker.run(matmul(1, 1, 1))


def test_no_worker_outlives_a_killed_parent(tmp_path):
    marker = tmp_path / "pid"
    target = write_target(
        tmp_path, f"open({str(marker)!r}, 'w').write(f'{{os.getpid()}} {{os.getppid()}}'); time.sleep(999)"
    )
    parent = start("fuzz", "--target", target, cwd=tmp_path)
    pids = eventually(lambda: marker.exists() and marker.read_text().split())
    parent.kill()
    parent.communicate()
    eventually(lambda: not any(map(alive, pids)), 30)


HOLDS_THE_DEVICE = """
    import fcntl
    DEVICE = open("device.lock", "w")
    try:
        fcntl.flock(DEVICE, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        open("collision", "w")
        raise
"""


def test_exclusive_lets_one_process_at_a_time_hold_the_device(tmp_path):
    target = write_target(tmp_path, "if k > 2: return y + 1", top=HOLDS_THE_DEVICE)
    cases = write_cases(tmp_path / "cases.jsonl", matmul(2, 4, 2), matmul(2, 2, 2), matmul(3, 2, 1))
    status, output = opsuite(
        "run", cases, "--target", target, "--workers", 2, "--exclusive", "--shrink-time", 1, cwd=tmp_path
    )
    assert status == 1 and not (tmp_path / "collision").exists(), output
    assert "Unverified" not in next(tmp_path.glob(".opsuite/reports/*/repro.py")).read_text()
    opsuite("run", cases, "--target", target, "--workers", 2, "--shrink-time", 0, cwd=tmp_path)
    assert (tmp_path / "collision").exists()


def test_fast_compile_reaches_xla_beside_the_users_flags(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"--xla_dump_to={tmp_path} --xla_cpu_max_isa=SSE4_2")
    with WorkerPool(Settings(workers=1, fast_compile=True)) as worker:
        assert worker.run(matmul(2, 3, 2)).passed and "--fast-compile" in worker.info.environment.settings
    options = next(tmp_path.glob("*.debug_options")).read_text()
    assert "xla_backend_optimization_level: 1" in options and "SSE4_2" in options
