"""Times `opsuite list` on rocBLAS YAML and on a noisy log, at two sizes, to show how time and memory grow.

    python benchmarks/listing.py [--cases 100000]

A product is one short test that multiplies out. A log spells each case on a line of its own. The noisy log has
20 lines of other output for each rocblas-bench line. Every case is a distinct, valid GEMM, so each one is built
and printed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def product(cases: int) -> str:
    sizes = f"M: 1..{cases // 1000}, N: 1..25, K: 1..10"
    return f"Tests:\n- {{ rocblas_function: rocblas_sgemm, transA: [N, T], transB: [N, T], {sizes} }}\n"


def log(cases: int) -> str:
    sizes = ((1 + index % 500, 1 + index // 500) for index in range(cases))
    return "".join(
        f"- {{ rocblas_function: \"rocblas_sgemm\", transA: 'N', transB: 'T', M: {m}, N: {n}, K: 64, "
        f"lda: {m}, ldb: {n}, ldc: {m}, call_count: 24 }}\n"
        for m, n in sizes
    )


def noisy(cases: int) -> str:
    noise = "MIOpen(HIP): Info2 [FindSolutionImpl] ConvDirectNaiveConvFwd: not applicable to this problem\n" * 20
    lines = (f"./rocblas-bench -f gemm -m {1 + index % 500} -n {1 + index // 500}\n" for index in range(cases))
    return noise.join(lines)


def measure(path: Path, cases: int) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one listing."""
    command = [sys.executable, "-m", "opsuite", "list", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        listed = sum(1 for _ in child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    if listed != cases:
        sys.exit(f"listed {listed} cases instead of {cases}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000, help="the larger size, a multiple of 4000")
    largest = parser.parse_args().cases
    sizes = largest // 4, largest
    print(f"{'':8}" + "".join(f"{f'{cases:,} cases':>20}" for cases in sizes) + f"{'time ratio':>14}")
    with tempfile.TemporaryDirectory() as folder:
        for text_of in (product, log, noisy):
            path = Path(folder) / "cases"
            results = []
            for cases in sizes:
                path.write_text(text_of(cases))
                results.append(measure(path, cases))
            cells = "".join(f"{seconds:10.1f} s {megabytes:4.0f} MB" for seconds, megabytes in results)
            print(f"{text_of.__name__:8}{cells}{results[1][0] / results[0][0]:14.1f}")


if __name__ == "__main__":
    main()
