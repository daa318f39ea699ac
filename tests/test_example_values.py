"""What is kept of a kernel's example arguments, and what is varied."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from judging import Here

import opsuite
from opsuite import Domain
from opsuite.cli.main import main
from opsuite.search.openers import openers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 12)).astype("float32")
SQUARE = RANDOM.normal(size=(6, 6)).astype("float32")
BITS = RANDOM.integers(0, 2, X.shape)
NEAR_ONE = (1 - np.logspace(-7, -5.3, 16)).astype("float32")


def judged(kernel, reference, *args, **names):
    file = Here(kernel=kernel, reference=reference, args=args, **names)
    *_, case = openers(file.subject.domain & Domain(signature=file.subject.signature), 0)
    return file.judge(case)


def clamped(p):
    return jnp.log1p(-jnp.where(p < 1, jnp.minimum(p, 0.99999), p))


def test_the_examples_own_values_are_run_and_stay_out_of_committed_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(
        "import jax.numpy as jnp, numpy as np\n"
        "def kernel(x): return jnp.where(x < -10000, 0, x)\n"
        "def reference(x): return x\n"
        "args = (np.array([1, -12345.625, 3], 'float32'),)\n"
    )
    flags = ["--target", str(tmp_path / "k.py"), "--db", str(tmp_path / "db"), "--workers", "1"]
    assert main(["fuzz", *flags, "--cases", "1"]) == 1
    holders = [path for path in (tmp_path / "db").rglob("*") if path.is_file() and b"12345.6" in path.read_bytes()]
    assert holders and all("private" in path.relative_to(tmp_path).parts for path in holders)
    assert any(path.name == "repro.py" and "Unverified" not in path.read_text() for path in holders)


def test_an_example_that_is_judged_by_samples_runs_its_own_values(monkeypatch):
    monkeypatch.setattr("opsuite.device.large.is_large", lambda case: True)
    outcome = judged(clamped, lambda p: jnp.log1p(-p), NEAR_ONE)
    assert outcome.mismatch.fill == "example" and outcome.mismatch.sampled


@pytest.mark.parametrize(
    ("kernel", "reference", "args", "spares_example"),
    [
        (clamped, lambda p: jnp.log1p(-p), [NEAR_ONE], False),
        (lambda x: (x * x).mean(-1) - x.mean(-1) ** 2, lambda x: x.var(-1), [abs(X)], True),
        (lambda t, i: t[: len(i)], lambda t, i: t[i], [X, np.arange(3)], True),
        (lambda t, i: t[: len(i)], lambda t, i: jnp.take(t, i, 0), [X, np.array([2, 0, 3])], False),
        (lambda x, m: x.sum(-1), lambda x, m: jnp.where(m, x, 0).sum(-1), [X, np.ones(X.shape, bool)], True),
    ],
)
def test_a_fault_is_found_and_says_whether_the_example_shows_it(kernel, reference, args, spares_example):
    assert judged(kernel, reference, *args).mismatch.spares_example == spares_example


def by_cholesky(a, b):
    return jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(a), True), b)


@pytest.mark.parametrize(
    ("kernel", "reference", "args"),
    [
        (by_cholesky, lambda a, b: np.linalg.solve(a, b), [SQUARE @ SQUARE.T + np.eye(6), SQUARE[0]]),
        (lambda a: a.T * 2, lambda a: a * 2, [SQUARE + SQUARE.T]),
        (lambda a, b: jnp.tril(a) + jnp.triu(b), lambda a, b: a + b, [np.tril(SQUARE), np.triu(SQUARE)]),
        (lambda x, m: jnp.where(m > 0, x, 0).sum(-1), lambda x, m: (x * m).sum(-1), [X, BITS.astype("float32")]),
        (lambda x, m: (x * m).sum(-1), lambda x, m: jnp.where(m, x, 0).sum(-1), [X, BITS]),
        (lambda x, y: abs(x) - abs(y), lambda x, y: x + y, [abs(X), -abs(X)]),
        (lambda x, m: jnp.tril(x), lambda x, m: jnp.where(m, x, 0), [X, np.tri(4, 12, dtype=bool)]),
        (lambda x, n: x * jnp.arange(12), lambda x, n: x * n, [X, np.arange(12)]),
    ],
)
def test_a_kernel_may_count_on_the_evident_structure_of_its_example(kernel, reference, args):
    assert judged(kernel, reference, *args).passed


def test_the_summary_names_what_is_not_varied():
    file = Here(kernel=lambda x, n: x * n, reference=lambda x, n: x * n, args=(abs(X), np.arange(12)))
    assert file.subject.caveats == (
        "only the example's own values are tried for n",
        "as in the example, x stays positive",
    )


def test_prepare_states_a_precondition_of_example_arguments(tmp_path):
    def test(**keywords):
        keywords |= {"max_examples": 1, "in_process": True, "db": str(tmp_path), "shrink_time": 0}
        opsuite.kernel_test(lambda x, k: k * x[:, -1], lambda x, k: k * x.max(1), (np.sort(X), 2), **keywords)()

    test(prepare=lambda x, k: (jnp.sort(x), k))
    with pytest.raises(opsuite.WrongResult, match=r"wrong\s+only\s+on\s+generated\s+data"):
        test()


def test_a_reproducer_gives_prepare_the_arguments_that_are_kept():
    members = {"kernel": lambda x, k: x, "prepare": lambda x, k: (x, k), "args": (X, 2)}
    file = Here(reference=lambda x, k: x * k, **members)
    (case,) = openers(file.subject.domain & Domain(signature=file.subject.signature), 0)
    with pytest.raises(AssertionError, match="WRONG RESULT"):
        exec(file.script(case, file.judge(case)), {"target": types.SimpleNamespace(**members)})
