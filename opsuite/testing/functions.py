"""`check_function`."""

import dataclasses
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opsuite.engine.filters import domain_from
from opsuite.engine.setup import settings_from
from opsuite.engine.status import conclusion
from opsuite.engine.summary import ProgramReport
from opsuite.errors import InputError, printable
from opsuite.protocol.target import Target
from opsuite.report.programs import lines_of
from opsuite.sources.programs import Programs, limits_for
from opsuite.subjects.shipped_function import ShippedFunction, reduced
from opsuite.testing import failures, targets
from opsuite.testing.checker import engine_for, say
from opsuite.testing.checkers import parsed
from opsuite.workers.pool import WorkerPool


def check_function(function: Callable[..., Any], /, *args: Any, **overrides: Any) -> ProgramReport:
    """Checks `function(*args)` whole, and says on stderr and in what it returns how much was checked.

    It raises `Fault`, with the program reduced, for a fault that the user has not accepted, and `CannotRun` where the
    program could not be judged in full. `args` are arrays or `jax.ShapeDtypeStruct`s, in pytrees. Their shardings are
    kept, and given values are the first data. Keywords are the shared options, such as `backend`, and none is passed on
    to `function`.
    """
    __tracebackhide__ = True
    if not callable(function):
        raise InputError(f"check_function takes a function and its arguments, and not {function!r:.100}")
    shared = dataclasses.replace(parsed(overrides), target=None)
    if shared.lower_only:
        raise InputError("check_function runs the function, and takes no lower_only")
    settings = limits_for(settings_from(shared), shared.max_elements, shared.max_work)
    with tempfile.TemporaryDirectory(prefix="opsuite-") as folder, WorkerPool(settings) as pool:
        path = Path(folder, f"{targets.label(function)}.pickle")
        path.write_bytes(targets.dumps(ShippedFunction.here(function, args), function, reduced))
        program = Target(str(path), "pickle", whole=True)
        engine = engine_for(shared, pool)
        summary = engine.run(Programs([program], domain_from(shared)))
    lines = lines_of(summary.programs or (), summary.unchecked or {})
    for line in lines:
        say(line)
    if new := [seen.finding for seen in summary.new]:
        raise failures.fault(new[0].case, new, engine.ledger, shared, program)
    for bug in summary.internal:
        raise failures.InternalError(printable(f"a bug in opsuite itself; please report it: {bug.summary}\n{bug.log}"))
    if summary.skipped and not summary.missed:  # The filters leave it out.
        raise unittest.SkipTest(printable(f"skipped: {next(iter(summary.skipped))}"))
    conclusion(summary).raise_unless_judged(lines)
    assert summary.programs
    return summary.programs[0]
