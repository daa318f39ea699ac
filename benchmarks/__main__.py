"""Measures opsuite, and prints each figure beside a baseline from the same run."""

import argparse
import json
import time
from pathlib import Path

from benchmarks import (
    accepted,
    conformance,
    coverage,
    faults,
    harnesses,
    hiding,
    history,
    jaxbench,
    known,
    large,
    lowerings,
    memory,
    mistakes,
    model_faults,
    model_growth,
    modules,
    pinpoint,
    real_faults,
    right_kernels,
    right_models,
    shrinking,
    slips,
    speed,
    startup,
    waste,
)
from opsuite.database.outputs import check_outputs
from opsuite.errors import CannotRun, InputError
from opsuite.options import SharedOptions
from opsuite.protocol.settings import Settings

SECTIONS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        faults,
        lowerings,
        real_faults,
        conformance,
        shrinking,
        accepted,
        hiding,
        known,
        mistakes,
        right_kernels,
        history,
        jaxbench,
        pinpoint,
        modules,
        harnesses,
        model_faults,
        right_models,
        model_growth,
        slips,
        speed,
        waste,
        startup,
        large,
        memory,
        coverage,
    )
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {n:13} {m.__doc__.splitlines()[0]}" for n, m in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="default: all")
    add("--backend", default="cpu")
    add("--python", metavar="PATH", help="run the workers under this interpreter")
    add("--workers", type=_positive, metavar="N", help="default: one for each core, or 1 with --parallel")
    add("--fast-compile", action="store_true", help="no GPU autotuning and less CPU optimisation")
    add("--json", metavar="FILE", help="also write every measurement here, after each section")
    add(
        "--time",
        type=_positive,
        metavar="SECONDS",
        help="of one search (60; lowerings 120, mistakes 40), "
        "or session for accepted (30), waste and memory (120), known (150), real_faults (600)",
    )
    drawn = "drawn for coverage and to score a condition (5000), run on each right kernel (2000), or timed (800)"
    add("--cases", type=_positive, metavar="N", help=drawn)
    add = parser.add_argument_group("faults, lowerings, shrinking and the kernels").add_argument
    add("--only", default="", metavar="REGEX", help="the planted faults whose names match")
    add("--seeds", type=_positive, default=1, metavar="N", help="searches for each fault (1)")
    add("--parallel", type=_positive, default=1, metavar="N", help="searches at once (1)")
    add("--baseline-time", type=float, default=60, metavar="SECONDS", help="of the hand-written test; 0 for none (60)")
    add("--unguided", action="store_true", help="also search with no choice among candidates and no steering")
    add("--shrink-time", type=float, default=30, metavar="SECONDS", help="for each finding; 0 for none (30)")
    add = parser.add_argument_group("speed, for which --only names an operator").add_argument
    add("--rounds", type=_positive, default=3, metavar="N", help="of each run, in turn (3)")
    add = parser.add_argument_group("modules and harnesses, which also take --only").add_argument
    add("--modules", metavar="DIR", help="StableHLO or HLO files")
    add("--sample", type=_positive, default=4, metavar="N", help="harnesses of each primitive (4)")
    add = parser.add_argument_group("model_faults and right_models, which also take --only and --seeds").add_argument
    add("--first-seed", type=int, default=0, metavar="N", help="of the weights, the sizes and the faults (0)")
    add("--plants", type=_positive, metavar="N", help="faults in each program (one of each kind)")
    add("--kind", default="", metavar="REGEX", help="the kinds of fault whose names match")
    add("--gpt2", metavar="DIR", help="has the model.safetensors of openai-community/gpt2")
    add("--resnet18", metavar="DIR", help="has the model.safetensors of timm/resnet18.a1_in1k")
    add("--stop-after", type=_positive, metavar="SECONDS", help="start no further check after this long")
    add = parser.add_argument_group("memory, known and real_faults").add_argument
    add("--db", metavar="DIR", help="keep the session's findings here")
    add = parser.add_argument_group(
        "real_faults, which also takes the seeds, --parallel and --shrink-time"
    ).add_argument
    add("--against", metavar="DIR", help="another checkout of opsuite, such as a release, to compare with")
    add = parser.add_argument_group("history and jaxbench, which also take --only").add_argument
    add("--checkouts", metavar="DIR", help="clones of the projects that they measure on")
    add = parser.add_argument_group("large").add_argument
    add("--divide", type=_positive, default=1, metavar="N", help="divides the sizes, or a convolution's batch (1)")
    return parser


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    args.sections = args.sections or list(SECTIONS)
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    args.settings = Settings(
        backend=args.backend, workers=args.workers, python=args.python, fast_compile=args.fast_compile
    )
    options = {name: value for name, value in vars(args).items() if name != "settings"}
    results = {"options": options}
    try:
        check_outputs(SharedOptions(), {"--json": args.json})
        for name in filter(args.sections.__contains__, SECTIONS):
            start = time.monotonic()
            print(f"\n== {name}: {SECTIONS[name].__doc__.splitlines()[0]}", flush=True)
            results[name] = SECTIONS[name].run(args)
            print(f"(measured in {time.monotonic() - start:.0f} s)", flush=True)
            if args.json:
                Path(args.json).write_text(json.dumps(results, indent=1) + "\n")
    except (InputError, CannotRun) as error:
        parser.exit(2 if isinstance(error, InputError) else 3, f"{error}\n")


if __name__ == "__main__":
    main()
