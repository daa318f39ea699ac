"""Each operation's error against its allowance, along a user's program."""

import math
from collections.abc import Sequence

from opsuite.database.history import Run
from opsuite.report import checked
from opsuite.report.markup import Markup, join, legend, svg, tag, text
from opsuite.results.inspection import Profile, StepError

_LEFT = 44
_TOP = 8
_WIDTH = 1040
_HEIGHT = 200
_LEAST = 1e-18
_MOST = 1e2
_LEGEND = {"within": "error", "allowed": "allowance", "bad": "wrong"}
_ABOUT = (
    "Each column is an operation that rounds, in the order in which they run. Its error and its allowance are shares "
    "of its result's size, on the operands that the device gave it. Point at a column to see its line."
)
_OF_TWO = "Here each column is a value that both sides have: how far apart they gave it when exposed, and its noise."


def as_html(runs: Sequence[Run]) -> Markup | None:
    """The latest run of each program in each place."""
    latest = {(each.name, checked.place_of(run)): (each, run) for run in runs for each in run.profiles}
    if not latest:
        return None
    cards = (
        tag(
            "div.card",
            tag("h3", each.name),
            tag("p.dim", _OF_TWO if each.is_of_two else run.environment.describe()),
            tag("div.scroll", _plot(each)),
            _wrong(each),
        )
        for each, run in latest.values()
    )
    return join(tag("p.dim", _ABOUT), legend(_LEGEND), cards)


def _wrong(profile: Profile) -> Markup | None:
    wrong = [step for step in profile.steps if step.is_wrong]
    heading = "They part at " if profile.is_of_two else "First wrong: "
    return tag("p", heading, tag("code", _words(profile, wrong[0]))) if wrong else None


def _words(profile: Profile, step: StepError) -> str:
    if profile.is_of_two:
        figures = f" differs by {step.error:.1e}, and its noise is {step.allowance:.1e}" if step.allowance else ""
        return f"{step.place}: {step.kind}{figures}"
    allowance = f"{step.allowance:.1e}" if step.allowance else "nothing"
    error = f"is off by {step.error:.1e}, where {allowance} is allowed" if step.error else "is exact"
    return f"{step.place}: {step.kind} {'is wrong' if step.is_wrong and not step.error else error}"


def _plot(profile: Profile) -> Markup:
    sizes = [min(max(size, _LEAST), _MOST) for step in profile.steps for size in (step.error, step.allowance) if size]
    lowest = math.floor(math.log10(min(sizes, default=1e-8)))
    highest = math.floor(math.log10(max(sizes, default=1.0))) + 1
    pitch = min(_WIDTH / len(profile.steps), 24)
    right = _LEFT + pitch * len(profile.steps)
    bottom = _TOP + _HEIGHT

    def y_of(size: float) -> float:
        share = (math.log10(min(max(size, 10.0**lowest), _MOST)) - lowest) / (highest - lowest)
        return round(bottom - _HEIGHT * share, 1)

    def column(index: int, step: StepError) -> Markup:
        def bar(kind: str, top: float, least: float = 0.0) -> Markup:
            x = round(_LEFT + index * pitch, 2)
            return tag(
                f"rect.{kind}", x=x, y=top, width=round(max(pitch * 0.9, least), 2), height=round(bottom - top, 1)
            )

        error = bar("within", y_of(step.error))
        if step.is_wrong:
            error = bar("bad", y_of(step.error) if step.error else _TOP, least=3)
        return tag(
            "g.step",
            tag("title", _words(profile, step)),
            bar("reach", _TOP),
            bar("allowed", y_of(step.allowance)),
            error,
        )

    decades = range(lowest, highest + 1, 1 + (highest - lowest) // 9)
    rules = (
        (
            tag("path.rule", d=f"M{_LEFT} {y_of(10.0**n)}H{right:.0f}"),
            text("end", _LEFT - 4, y_of(10.0**n) + 4, f"1e{n}"),
        )
        for n in decades
    )
    # The wrong ones come last, so that no neighbour covers them.
    columns = sorted(enumerate(profile.steps), key=lambda pair: pair[1].is_wrong)
    label = f"The error of each operation of {profile.name}"
    return svg(right + 8, bottom + 8, label, rules, (column(*pair) for pair in columns))
