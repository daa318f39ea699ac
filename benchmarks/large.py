"""Seconds that the oracle spends on a large case beside one full f64 reference, and the cost of real sizes."""

import argparse
import collections
import dataclasses
import resource
import sys
import time

import numpy as np

from benchmarks import plain_loop, sessions, table
from opsuite.cases.case import Case
from opsuite.datasets import DATASETS
from opsuite.datasets.large import operations
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.conv.geometry import Conv, channels_last
from opsuite.ops.dot.geometry import Dot
from opsuite.program.dtypes import widen
from opsuite.protocol.messages import Stage
from opsuite.protocol.requests import Check
from opsuite.protocol.settings import Settings
from opsuite.steps.window import Window

_LAYERS = {
    "attention over 4096 keys": ("model-attention", "model=llama3-8b:queries=4096:keys=4096:devices=8"),
    "64 experts": ("model-experts", "model=deepseek-v2-lite:tokens=128:devices=8:product=up"),
}


def cases(divisor: int) -> dict[str, Case]:
    size = max(1, 4096 // divisor)
    batch = max(1, 32 // divisor)
    windows = (Window(size=56, kernel=3, low=1, high=1),) * 2
    layer = Conv(batch=batch, in_features=64, out_features=64, windows=windows, layout=channels_last(2))
    return {
        f"GEMM {size}^3": Case(Dot(lhs_free=(size,), contracting=(size,), rhs_free=(size,))),
        f"ResNet 3x3 on {batch}x56x56x64": Case(layer),
    }


def real_sizes(divisor: int) -> dict[str, Case]:
    """For an accelerator. All but the first two have an array of more than 2**32 elements."""
    model = 8192 // divisor
    attention = Attention(queries=model, keys=model, key_heads=8, group=4, head_dim=128, causal=True)
    return {
        "GEMM": Case(Dot(lhs_free=(model,), contracting=(model,), rhs_free=(model,)), "bf16"),
        "attention": Case(attention, "bf16"),
        **operations(max(66_000 // divisor, 40)),
    }


def layers(divisor: int) -> dict[str, Case]:
    """From the datasets of real models."""
    found = {}
    for name, (dataset, row) in _LAYERS.items():
        (case,) = (case for case in DATASETS[dataset] if case.label == f"{dataset}/{row}")
        found[name] = dataclasses.replace(case, geometry=case.geometry.resized(lambda size: max(1, size // divisor)))
    return found


def _reference(case: Case, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """In float64 or the like, once, with no error bound."""
    program = case.plan.reference
    values = {}
    for node in program.nodes:
        if node.step:
            values[node] = np.asarray(node.step.evaluate(*(values[operand] for operand in node.operands)))
        else:
            values[node] = widen(arrays[node.name], node.type.dtype)
    return values[program.output]


def _measure(settings: Settings, case: Case) -> dict:
    plain_loop.start_backend(settings)
    from opsuite.device.server import Server

    stages = collections.Counter()
    current = ("checking", time.perf_counter())

    def on_stage(stage: Stage) -> None:
        nonlocal current
        now = time.perf_counter()
        stages[current[0]] += now - current[1]
        current = stage.name, now

    outcome = Server(settings, on_stage).answer(Check(case))
    backend = sum(stages[stage] for stage in ("tracing", "compiling", "running"))
    arrays = plain_loop.arrays_for(case)
    start = time.perf_counter()
    _reference(case, arrays)
    reference = time.perf_counter() - start
    oracle = outcome.seconds - backend
    return {
        "verdict": outcome.verdict,
        "backend s": backend,
        "oracle s": oracle,
        "reference s": reference,
        "ratio": oracle / reference,
    }


def _cost(settings: Settings, case: Case) -> dict:
    """Of the whole check, the backend's share included."""
    plain_loop.start_backend(settings)
    from opsuite.device.server import Server

    outcome = Server(settings).answer(Check(case))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"verdict": outcome.verdict, "weak": outcome.weak, "s": outcome.seconds, "peak GB": peak / 1e9}


def run(args: argparse.Namespace) -> dict:
    settings = args.settings
    results = {}
    tables = [("f32", _measure, cases), ("bf16", _cost, layers)]
    if settings.kind != "cpu":
        tables.append(("real sizes", _cost, real_sizes))
    for title, measure, chosen in tables:
        with sessions.fresh_processes(1) as process:
            rows = {
                name: process.submit(measure, settings, case).result() for name, case in chosen(args.divide).items()
            }
        table.show([title, *next(iter(rows.values()))], [[name, *row.values()] for name, row in rows.items()])
        results |= rows
    return results
