"""Seconds until a command has answered, the median of five runs."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import table
from opsuite.errors import CannotRun
from opsuite.workers.process import environment_for

_RUNS = 5
_ONE_COMPILE = """
import jax, numpy as np
x = np.ones((1, 2, 5, 5), np.float32)
np.asarray(jax.jit(lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"))(x, x))
"""


def _python(arguments: list[str], env: dict[str, str]) -> subprocess.CompletedProcess:
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise CannotRun(f"python {' '.join(arguments)} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done


def _seconds(arguments: list[str], env: dict[str, str]) -> float:
    start = time.monotonic()
    _python(arguments, env)
    return time.monotonic() - start


def _imports_jax(arguments: list[str], env: dict[str, str]) -> bool:
    lines = _python(["-X", "importtime", *arguments], env).stderr.splitlines()
    return any(line.rpartition("|")[2].strip() == "jax" for line in lines)


def _first_verdict(args: argparse.Namespace, seed: int, env: dict[str, str]) -> float:
    """A whole session of one case, from the interpreter's start to its exit."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "opsuite", "fuzz", "--cases", "1", "--seed", str(seed), "--shrink-time", "0"]
        command += ["--backend", args.backend, "--workers", str(args.settings.lanes), "--db", folder]
        result = Path(folder) / "result.json"
        start = time.monotonic()
        # The exit status says nothing here: the one case may well be refused.
        done = subprocess.run([sys.executable, *command, "--json", result], env=env, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if not (result.exists() and json.loads(result.read_text())["cases"]):
            raise CannotRun(f"a session gave no verdict: {done.stderr[-2000:]}")
    return seconds


def run(args: argparse.Namespace) -> dict:
    env = environment_for(args.settings) | ({"JAX_PLATFORMS": "cpu"} if args.backend == "cpu" else {})

    def median(arguments: list[str]) -> float:
        return statistics.median(_seconds(arguments, env) for _ in range(_RUNS))

    python = median(["-c", "pass"])
    results = {}
    for words in ("--help", "list rocblas-gemm", "list acl-image-filter"):
        command = ["-m", "opsuite", *words.split()]
        results[words] = {"seconds": median(command), "baseline": python, "jax": _imports_jax(command, env)}
    first = statistics.median(_first_verdict(args, seed, env) for seed in range(_RUNS))
    results["fuzz --cases 1"] = {"seconds": first, "baseline": median(["-c", _ONE_COMPILE])}
    rows = [
        [words, r["seconds"], r["baseline"], r["seconds"] / r["baseline"], r.get("jax")] for words, r in results.items()
    ]
    table.show(["opsuite", "s", "baseline s", "ratio", "imports JAX"], rows)
    print("The baseline is an empty Python; for fuzz, `import jax` and one compile.")
    return results
