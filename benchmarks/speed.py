"""Cases a second with all fills, and the share of compiles that are wasted.

The baseline is a plain loop in one process, and the limit is that loop on every core. Each run takes as many cases
from the start of one list as it has time for, once its processes have started.
"""

import argparse
import dataclasses
import functools
import random

from benchmarks import plain_loop, sessions, table
from opsuite.cases.case import Case
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.conv.window import Window
from opsuite.runner.outcome import Outcome
from opsuite.runner.pool import Pool
from opsuite.runner.settings import Settings
from opsuite.session.steering import Steering

_WARM_UP = Case(Conv(in_features=2, out_features=2, windows=(Window(size=3, kernel=2),) * 2))
# More than any machine checks, for each lane and second.
_AMPLE = 30


def grouped_convolutions(count: int) -> list[Case]:
    draw = random.Random(0).randint

    def window() -> Window:
        return Window(size=draw(4, 12), kernel=draw(1, 3), stride=draw(1, 2), low=draw(0, 2), high=draw(0, 2))

    def conv() -> Conv:
        sizes = {name: draw(1, 4) for name in ("batch", "in_features", "out_features", "feature_groups")}
        return Conv(**sizes, windows=(window(), window()))

    return [Case(conv()) for _ in range(count)]


def _warm(pool: Pool) -> None:
    pool.map(lambda _, worker: worker.run(_WARM_UP), pool.workers)


def _rate(settings: Settings, cases: list[Case], seconds: float) -> float:
    with Pool(settings) as pool:
        _warm(pool)
        with sessions.session_on(pool, 0) as session:
            session.run(iter(cases), seconds)
    return session.counts.cases / session.seconds


def _default_session(settings: Settings, seconds: float, shrink_seconds: float) -> tuple[dict, list[Case]]:
    """What its compiles were spent on, and the valid cases that passed."""
    steering, verdicts = Steering(), {}
    with Pool(settings) as pool:
        _warm(pool)
        cases = sessions.default_stream(sessions.usable_domain(pool), 0, steering)
        with sessions.session_on(pool, shrink_seconds, steering=steering, on_verdict=verdicts.__setitem__) as session:
            session.run(cases, seconds)
        compiled = [case for case, outcome in verdicts.items() if _was_compiled(case, outcome)]
        passed = [case for case in compiled if verdicts[case].passed]
        useful = [case for case in passed if case.plan.reference.output.type.size and not verdicts[case].weak]
        programs = pool.map(lambda worker, case: (worker.stablehlo(case) or case.id, case.context.eager), useful)
    spent = {
        "compiles": len(compiled),
        "same program again": len(programs) - len(set(programs)),
        "same fault again": sum(tally.count - 1 for tally in session.ledger.tallies.values()),
        "refused": sum(verdicts[case].verdict == "unsupported" for case in compiled),
        "empty or weak": len(passed) - len(useful),
    }
    return spent, passed


def _was_compiled(case: Case, outcome: Outcome) -> bool:
    return outcome.stage in ("compiling", "running") or (outcome.passed and not case.context.mistake)


def _rates(settings: Settings, variants: list[Settings], cases: list[Case], seconds: float) -> dict[str, float]:
    loop = functools.partial(plain_loop.rate, settings, warm_up=_WARM_UP, cases=cases, seconds=seconds)
    rates = {"baseline": loop(1), "limit": loop(settings.lanes)}
    for variant in variants:
        rates[f"--workers {variant.lanes}{' --fast-compile' * variant.fast_compile}"] = _rate(variant, cases, seconds)
    return rates


def run(args: argparse.Namespace) -> dict:
    settings, on_cpu = args.settings, args.backend == "cpu"
    seconds, lanes = args.time or (20 if on_cpu else 6), settings.lanes
    lists = {"grouped convolutions": grouped_convolutions(_AMPLE * lanes * seconds)}
    spent, passed = _default_session(settings, 2 * seconds, args.shrink_time if on_cpu else 0)
    if on_cpu:
        variants, lists["default cases that pass"] = [settings], passed
    else:
        counts = sorted({max(1, lanes // 4), max(1, lanes // 2), lanes})
        variants = [
            dataclasses.replace(settings, workers=n, fast_compile=fast) for fast in (False, True) for n in counts
        ]
    rates = {label: _rates(settings, variants, cases, seconds) for label, cases in lists.items()}
    for label, row in rates.items():
        rows = [[name, rate, rate / row["baseline"], f"{rate / row['limit']:.0%}"] for name, rate in row.items()]
        table.show([label, "cases/s", "x baseline", f"of the limit ({lanes} processes)"], rows)
        print()
    wasted = {name: count for name, count in spent.items() if name != "compiles"}
    wasted["wasted in all"] = sum(wasted.values())
    rows = [[name, count, f"{count / max(1, spent['compiles']):.1%}"] for name, count in wasted.items()]
    table.show([f"of {spent['compiles']} compiles in a default session", "count", "share"], rows)
    return {"cases_per_second": rates, "compiles": spent}
