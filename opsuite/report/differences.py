"""Why two runs differ, as plain text."""

from opsuite.report.terminal import sentence
from opsuite.results.difference import Difference


def lines_of(difference: Difference) -> list[str]:
    lines = [f"{difference.verdict or 'not judged'}: {difference.summary}."]
    lines += [f"  {sentence(note)}" for note in difference.notes]
    width = max(len(side.name) for side in difference.sides)
    for side in difference.sides:
        environment = side.environment
        where = f"{environment.backend} ({environment.device}), jax {environment.jax}"
        lines.append(f"  {side.name + ':':<{width + 1}} {side.verdict} when judged by itself, on {where}")
    return lines
