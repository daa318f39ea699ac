"""Progress and summaries as plain text."""

import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable, Mapping

from opsuite.cases.compiler_settings import DEFAULT
from opsuite.engine.counts import Summary
from opsuite.errors import printable
from opsuite.results.outcome import PASSES

_ORDER = ("pass", "inexact", "unsupported", "skipped", "wrong", "error", "crash", "hang", "internal")
_SHOWN_REASONS = 4


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verdicts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _ORDER if counts.get(verdict))


def bounds(used: float, weak: int, passes: int) -> list[str]:
    """What the passes of a kernel say of its bounds."""
    lines = [f"the largest error in a pass took {used:.1%} of its bound" if used else "no pass had any error"]
    advice = "most bounds were too wide to show much: list float32, or compute in it inside the reference"
    return lines + [advice] * (2 * weak > passes)


def duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / 60:.0f} min"
        if seconds < 6000
        else f"{seconds / 3600:.1f} h"
    )


def remaining(started: float, done: int, total: int) -> str:
    """The end of a progress line: how long the rest will take at the pace since `started`."""
    return f", about {duration((time.monotonic() - started) * (total - done) / done)} left" if 0 < done < total else ""


def labelled(rows: Iterable[tuple[str, str]], indent: str = "") -> str:
    width = max(80, min(shutil.get_terminal_size((120, 24)).columns, 140))
    return "\n".join(
        textwrap.fill(
            printable(text),
            width,
            initial_indent=f"{indent}{label:<11}",
            subsequent_indent=f"{indent}{'':<11}",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in rows
    )


class Progress:
    """Shows `status()` on stderr: in place on a terminal, and else as a line every ten seconds."""

    def __init__(self) -> None:
        self.status: Callable[[], str] = lambda: "starting"
        self._live, self._done, self._lock = sys.stderr.isatty(), threading.Event(), threading.RLock()
        self._thread = threading.Thread(target=self._loop, daemon=True)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._write("")

    def say(self, line: str) -> None:
        self._write(printable(line) + "\n")

    def print(self, line: str) -> None:
        """To stdout."""
        with self._lock:
            self._write("")
            print(printable(line), flush=True)

    def _write(self, text: str) -> None:
        with self._lock:
            try:
                sys.stderr.write(("\r\x1b[K" if self._live else "") + text)
                sys.stderr.flush()
            except OSError:  # A full disk or a closed pipe must not end the search.
                pass

    def _loop(self) -> None:
        while not self._done.wait(0.25 if self._live else 10):
            line = self.status()
            self._write(line[: shutil.get_terminal_size().columns - 1] if self._live else line + "\n")


def summary(result: Summary) -> list[str]:
    environment, coverage = result.environment, result.coverage
    target = f", target {environment.target}" if environment.target else ""
    weak = f" ({result.weak:,} of the passes weak)" if result.weak else ""
    lines = [
        f"{plural(result.cases, 'case')} in {result.seconds:.1f} s on {environment.backend} ({environment.device}), "
        f"jax {environment.jax}{target}" + ("" if result.seed is None else f", seed {result.seed}"),
        f"  {verdicts(result.verdicts) or 'no verdicts'}{weak}",
    ]
    if result.bound_used is not None:
        passes = sum(result.verdicts.get(verdict, 0) for verdict in PASSES)
        lines += [f"  {line}" for line in bounds(result.bound_used, result.weak, passes)]
    if result.not_reached:
        lines.append(f"  {plural(result.not_reached, 'case')} not reached")
    if environment.lowered_only:
        lines.append("  Nothing was executed: a pass means only that the case lowers, to the right shape and dtype.")
    if environment.fast_compile:
        lines.append("  Compiled with --fast-compile, which is not how users' programs compile.")
    if set(settings := result.compiler_settings) - {DEFAULT}:
        lines.append(f"  compiler settings: {', '.join(f'{count:,} {name}' for name, count in settings.items())}")
        if result.autotuner_candidates is not None:
            lines.append(f"  {plural(result.autotuner_candidates, 'candidate')} of the autotuner checked")
        elif environment.platform == "gpu" and not environment.fast_compile:
            lines.append(f"  Only cases under `{DEFAULT}` are autotuned.")
    for verdict, counts in (("unsupported", result.unsupported), ("skipped", result.skipped)):
        reasons = list(counts.items())
        lines += [f"  {count:,} {verdict}: {reason[:110]}" for reason, count in reasons[:_SHOWN_REASONS]]
        if reasons[_SHOWN_REASONS:]:
            lines.append(f"  ... and {plural(len(reasons) - _SHOWN_REASONS, 'more reason')}; --json has them all")
    if (corners := coverage.corners) and (pairs := coverage.pairs) and corners.total:
        lines.append(
            f"  checked {corners.checked} of {corners.total} corner cases "
            f"and {pairs.checked:,} of {pairs.total:,} pairwise combinations"
        )
        for label, names in (("never reached", corners.never_reached), ("unsupported", corners.unsupported)):
            if names:
                more = f" and {len(names) - 5} more" if names[5:] else ""
                lines.append(f"  {label}: {', '.join(names[:5])}{more}")
    lines += [
        f"A bug in opsuite itself, not in the backend: {bug.summary}\n  on {bug.case.to_json()}"
        for bug in result.internal
    ]
    return [printable(line) for line in lines]
