"""Seconds to check the training steps of two Flax models whole, and to reduce a fault planted in an operation."""

import argparse
import importlib.util
import os
import re
import time
from pathlib import Path

from benchmarks import modules, table
from opsuite.errors import InputError
from opsuite.triage.identity import steps_of

_FOLDER = Path(__file__).parent / "models"
_FAULTS = {
    "transformer": [
        "",
        *(f"compiler/{name}" for name in ("dot_general", "exponential", "tanh", "transpose", "rsqrt")),
        "lowering/tanh",
    ],
    "resnet": [
        "",
        *(f"compiler/{name}" for name in ("convolution", "reduce", "maximum", "reduce_window", "select_and_scatter")),
        "lowering/conv_general_dilated",
    ],
}


def _measure(model: str, fault: str, args: argparse.Namespace) -> dict:
    os.environ["PLANTED_OPERATION"], start = fault, time.monotonic()
    summary = modules.checked([str(_FOLDER / f"{model}.py")], args, args.shrink_time)
    if summary.bad_input:
        raise InputError("\n".join(summary.bad_input))
    (report,) = summary.programs
    found = [seen.finding.case for seen in summary.findings]
    steps = [steps_of(case) for case in found]
    row = {
        "model": model,
        "fault": fault or None,
        "verdict": report.verdict,
        "operations": report.operations,
        "% checked": 100 * (report.checked_whole + report.checked_in_windows) / report.operations,
        "s in all": time.monotonic() - start,
        "steps of each finding": " ".join(map(str, steps)) or None,
    }
    print(f"{model} {fault}: {'; '.join(case.name for case in found) or report.unchecked}", flush=True)
    return row


def run(args: argparse.Namespace) -> dict:
    if not all(map(importlib.util.find_spec, ("flax", "optax"))):
        print("It needs flax and optax.")
        return {}
    wanted = [(model, fault) for model, faults in _FAULTS.items() for fault in faults]
    rows = [_measure(model, fault, args) for model, fault in wanted if re.search(args.only, f"{model}/{fault}")]
    if rows:
        table.show(list(rows[0]), [list(row.values()) for row in rows])
    return {"runs": rows}
