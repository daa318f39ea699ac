"""`check_function`."""

import dataclasses
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opsuite.engine.filters import domain_from
from opsuite.engine.programs import Programs, limits_for
from opsuite.engine.setup import database_from, settings_from
from opsuite.errors import InputError, printable
from opsuite.report.programs import lines_of
from opsuite.subjects.shipped_function import ShippedFunction, reduced
from opsuite.testing import failures, targets
from opsuite.testing.checker import say
from opsuite.testing.checkers import parsed
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import Pool


def check_function(function: Callable[..., Any], /, *args: Any, **overrides: Any) -> None:
    """Checks `function(*args)` whole, and raises `Fault`, with the program reduced, unless it shows only known faults.

    `args` are arrays or `jax.ShapeDtypeStruct`s, in pytrees. Their shardings are kept, and given values are the first
    data. Keywords are the shared options, such as `backend`, and none is passed on to `function`. What share of the
    program was checked is said on stderr. One that is unsupported or skipped raises `unittest.SkipTest`.
    """
    __tracebackhide__ = True
    if not callable(function):
        raise InputError(f"check_function takes a function and its arguments, and not {function!r:.100}")
    shared = dataclasses.replace(parsed(overrides), target=None)
    if shared.lower_only:
        raise InputError("check_function runs the function, and takes no lower_only")
    if overrides.get("xfail"):
        raise InputError("check_function takes no xfail; `opsuite accept` makes a fault known")
    settings = limits_for(settings_from(shared), shared.max_elements, shared.max_work)
    with tempfile.TemporaryDirectory(prefix="opsuite-") as folder, Pool(settings) as pool:
        path = Path(folder, f"{targets.label(function)}.pickle")
        path.write_bytes(targets.dumps(ShippedFunction.here(function, args), function, reduced))
        ledger = Ledger(database_from(shared), pool.info.environment, say)
        programs = Programs(pool, ledger, shared.shrink_time, domain=domain_from(shared))
        programs.run([str(path)])
    for error in programs.unread:
        raise InputError(str(error).replace(str(path), path.stem))
    for line in lines_of(programs.coverages):
        say(line.replace(str(path), path.stem))
    findings, counts = [tally.finding for tally in ledger.tallies.values()], programs.counts
    if new := [finding for finding in findings if not ledger.is_known(finding)]:
        raise failures.fault(new[0].case, new, ledger, dataclasses.replace(shared, target=str(path)))
    for finding in findings:
        say(f"known fault {finding.id}: {finding.known and finding.known.note}")
    for bug in counts.internal.values():
        raise failures.InternalError(printable(f"a bug in opsuite itself; please report it: {bug.summary}\n{bug.log}"))
    for verdict, reasons in counts.reasons.items():
        for reason in reasons:
            raise unittest.SkipTest(printable(f"{verdict}: {reason}"))
