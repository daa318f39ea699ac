"""IREE on this machine's CPU, through its own commands. It needs nothing of opsuite, so that it can be copied.

`IREE_FLAGS` adds to the compiler's flags.
"""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np

_COMPILE = [
    "--iree-input-type=stablehlo",
    "--iree-input-demote-f64-to-f32=false",
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
_RUN = ["--module=module.vmfb", "--device=local-task", "--task_topology_group_count=2", "--function=main"]
_TOOLS = {"iree-compile": "compiler/_mlir_libs", "iree-run-module": "_runtime_libs"}
_REFUSAL = re.compile(
    r"(?i)failed to legalize operation '(stablehlo|chlo)\.|unsupported|not (yet )?(supported|implemented)"
)
# NumPy's name for each type that IREE's tools can read from a file, and MLIR's.
_TYPES = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}
_TYPES |= {f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}
_TYPES |= {f"{u}int{bits}": f"{u}i{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
_TYPES |= {f"float8_{name}": f"f8{name.upper()}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")}
_MOST_SPELT = 2048
_PLAINEST = """func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {
  %y = stablehlo.negate %x : tensor<1xf32>
  return %y : tensor<1xf32>
}"""


def _check_flags() -> None:
    """Flags with which IREE cannot even negate a number are bad input, and show no fault."""
    try:
        compile_stablehlo(_PLAINEST)([np.ones(1, np.float32)])
    except (RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"IREE runs no module with IREE_FLAGS={os.environ['IREE_FLAGS']!r}: {cause}") from None


def version() -> str:
    """It is asked for once, as the target is loaded."""
    if os.environ.get("IREE_FLAGS"):
        _check_flags()
    return re.search(r"compiler version (\S+)", _call("iree-compile", ["--version"]))[1]  # type: ignore[index]


def compile_stablehlo(module: str) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    arguments, _, results = re.search(r"@main\(.*", module)[0].partition(") -> ")  # type: ignore[index]
    _types_in(arguments)
    types = _types_in(results)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "module.mlir").write_text(module)
        _call("iree-compile", ["module.mlir", *_flags(), "-o", "module.vmfb"], folder)
        compiled = Path(folder, "module.vmfb").read_bytes()

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "module.vmfb").write_bytes(compiled)
            given = [_as_input(array, Path(folder, f"input_{index}")) for index, array in enumerate(inputs)]
            _call("iree-run-module", [*_RUN, *given, *(f"--output=@{i}.bin" for i in range(len(types)))], folder)
            return [
                np.fromfile(Path(folder, f"{i}.bin"), dtype).reshape(shape) for i, (shape, dtype) in enumerate(types)
            ]

    return run


def commands(inputs: Sequence[np.ndarray] | None) -> str:
    """For a report, beside `module.mlir`. There are no `inputs` where it fails while compiling."""
    lines = [shlex.join(["iree-compile", "module.mlir", *_flags(), "-o", "module.vmfb"])]
    if inputs is not None and all(array.size <= _MOST_SPELT and array.dtype.kind != "c" for array in inputs):
        given = []
        for index, array in enumerate(inputs):
            text = " ".join(map(str, array.ravel().astype(array.dtype if array.dtype.kind in "iu" else float)))
            if array.dtype == bool:  # The runner reads these from a file only.
                octal = "".join(f"\\{byte}" for byte in array.tobytes())
                lines.append(f"printf '{octal}' > input_{index}.bin")
                text = f"@input_{index}.bin"
            given.append(f"--input={type_of(array)}={text}")
        lines.append(shlex.join(["iree-run-module", *_RUN, *given]))
    return "\n".join(lines)


def type_of(array: np.ndarray) -> str:
    """As IREE's flags spell it, such as `2x3xf32`. Raises `NotImplementedError` for one that they cannot."""
    if array.dtype.name not in _TYPES or array.dtype.kind == "c":
        raise NotImplementedError(f"IREE's tools read no plain file of {array.dtype.name}")
    return "x".join([*map(str, array.shape), _TYPES[array.dtype.name]])


def _as_input(array: np.ndarray, path: Path) -> str:
    """Writes the array, and returns the flag that reads it."""
    if array.dtype.kind == "c":
        np.save(path, array)
        return f"--input=@{path.name}.npy"
    path.with_suffix(".bin").write_bytes(array.tobytes())
    return f"--input={type_of(array)}=@{path.name}.bin"


def _types_in(signature: str) -> list[tuple[tuple[int, ...], np.dtype]]:
    names = {spelt: name for name, spelt in _TYPES.items()}
    found = []
    for sizes, element in re.findall(r"tensor<((?:\d+x)*)(complex<\w+>|\w+)>", signature):
        if element not in names:
            raise NotImplementedError(f"IREE's tools read no file of {element}")
        found.append(
            (tuple(map(int, sizes.split("x")[:-1])), np.dtype(getattr(ml_dtypes, names[element], names[element])))
        )
    return found


def _flags() -> list[str]:
    return [*_COMPILE, *shlex.split(os.environ.get("IREE_FLAGS", ""))]


@functools.cache
def _tool(name: str) -> str:
    """From the wheels, whose own commands would start Python each time; or from the path."""
    package = importlib.util.find_spec("iree")
    inside = (Path(folder, _TOOLS[name], name) for folder in (package and package.submodule_search_locations or ()))
    if not (found := next((str(path) for path in inside if path.exists()), None) or shutil.which(name)):
        raise ImportError(f'{name} is not installed; pip install ".[iree]" in the opsuite folder brings it')
    return found


def _call(tool: str, arguments: list[str], folder: str | None = None) -> str:
    done = subprocess.run([_tool(tool), *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode < 0:  # This process dies likewise, so that it counts as a crash.
        if folder:
            shutil.rmtree(folder)
        print(done.stderr[:4000], file=sys.stderr, flush=True)
        os.kill(os.getpid(), -done.returncode)
    if done.returncode:
        first = re.search(r"(?:error: |; )(.*)", done.stderr)
        message = f"{first[1] if first else done.stderr.strip()[:200]}\n\n{done.stderr[:2000]}"
        raise (NotImplementedError if _REFUSAL.search(message.partition("\n")[0]) else RuntimeError)(message)
    return done.stdout
