"""The first cases of a kernel: the smallest that cross the edge of a tile, which are also the quickest."""

import contextlib
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Named, Signature, numbers_in

# With more work than this, a case is no quicker than a drawn one.
_MOST_WORK = 1 << 22


def openers(domain: Domain, seed: int) -> Iterator[Case]:
    """One for the first value of each option, and one for the second."""
    if not (signature := domain.signature) or not domain.dtypes:
        return
    cases = []
    for turn in range(2):
        options = Named({name: values[min(turn, len(values) - 1)] for name, values in signature.options.items()})
        with contextlib.suppress(CaseError):
            geometry = Kernel(sizes_=_crossing(signature, options), options=options, signature=signature)
            cases.append(Case(geometry, domain.dtypes[min(turn, len(domain.dtypes) - 1)], seed=seed % 1000))
    yield from (case for case in dict.fromkeys(cases) if case.plan.work <= _MOST_WORK and not domain.excludes(case))


def _crossing(signature: Signature, options: Named) -> Named:
    """A size that can reach past the widest tile does so by its least step. Any other takes its second value."""
    tile = max(numbers_in(options).values(), default=1)
    sizes = dict(signature.least(options))
    for name in signature.sizes:
        allowed = signature.allowed(name, numbers_in(options) | sizes)
        past = (size for size in allowed[: tile + 2] if size > max(tile, allowed[0]))
        sizes[name] = next(past, allowed[min(1, len(allowed) - 1)])
    return signature.nearest(sizes, options)
