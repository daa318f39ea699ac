"""The same for a sample of JAX's own primitive tests, written in the form of StableHLO's test programs.

Those were made from the same harnesses. Each module holds its data, and expects what XLA gives for it here.
"""

import argparse
import collections
import random
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks import modules, sessions


def _constant(array: np.ndarray, type: object) -> str:
    spelt = str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'
    return f"stablehlo.constant dense<{spelt * bool(array.size)}> : {type}"


def _module(harness) -> str:
    import jax

    arrays = [np.asarray(x) for x in harness.dyn_args_maker(np.random.RandomState(0))]
    function = jax.jit(lambda *xs: jax.tree.leaves(harness.dyn_fun(*xs)), keep_unused=True)
    lowered = function.lower(*arrays)
    expected = map(np.asarray, function(*arrays))
    main = next(op for op in lowered.compiler_ir("stablehlo").body if op.name.value == "main")
    inputs = [str(type) for type in main.type.inputs]
    results = [str(type) for type in main.type.results]
    lines = [f"%x{i} = {_constant(*pair)}" for i, pair in enumerate(zip(arrays, inputs, strict=True))]
    xs, ys = (", ".join(f"%{name}{i}" for i in range(len(types))) for name, types in (("x", inputs), ("y", results)))
    lines.append(f"{ys} = call @harness({xs}) : ({', '.join(inputs)}) -> ({', '.join(results)})")
    for i, (array, type) in enumerate(zip(expected, results)):
        check = "eq" if array.dtype.kind in "biu" else "close"
        lines.append(f"%e{i} = {_constant(array, type)}")
        lines.append(f"stablehlo.custom_call @check.expect_{check}(%y{i}, %e{i}) : ({type}, {type}) -> ()")
    lines = [f"func.func @main() -> ({', '.join(results)}) {{", *lines, f"return {ys} : {', '.join(results)}", "}"]
    inner = lowered.as_text().replace("public @main", "private @harness").rstrip().removesuffix("}")
    return inner + "\n".join(lines) + "\n}\n"


def write(folder: str, pattern: str, count: int) -> None:
    """Up to `count` of each primitive. It skips what JAX cannot run on a CPU."""
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore")
    sys.argv[1:] = []  # The harnesses read flags on import.
    from jax._src.internal_test_util.test_harnesses import all_harnesses

    groups = collections.defaultdict(list)
    for harness in all_harnesses:
        if harness.filter("cpu") and re.search(pattern, harness.fullname):
            groups[harness.group_name].append(harness)
    for name, group in groups.items():
        for index, harness in enumerate(random.Random(name).sample(group, min(count, len(group)))):
            try:
                Path(folder, f"{harness.fullname[:150]}_{index}.mlir").write_text(_module(harness))
            except Exception as error:
                print(f"not written: {harness.fullname[:90]}: {str(error).splitlines()[0][:100]}")


def run(args: argparse.Namespace) -> dict:
    with tempfile.TemporaryDirectory() as folder, sessions.fresh_processes(1) as process:
        process.submit(write, folder, args.only, args.sample).result()
        return modules.measure(sorted(map(str, Path(folder).iterdir())), args)
