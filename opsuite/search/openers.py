"""The first cases of a kernel: the smallest that cross the edge of a tile, and those of its example arguments."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator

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
    if signature.example:
        yield from _up_to_the_example(domain, signature, signature.example.sizes, seed)
    else:
        yield from (case for case in _turns(domain, signature, seed, 2) if case.plan.work <= _MOST_WORK)


def _turns(domain: Domain, signature: Signature, seed: int, count: int) -> list[Case]:
    """Each has the next dtype and the next value of each option, or else the last."""
    cases = []
    for turn in range(count):
        options = Named({name: values[min(turn, len(values) - 1)] for name, values in signature.options.items()})
        with contextlib.suppress(CaseError):
            sizes = signature.least(options) if signature.example else _crossing(signature, options)
            geometry = Kernel(sizes_=sizes, options=options, signature=signature)
            cases.append(Case(geometry, domain.dtypes[min(turn, len(domain.dtypes) - 1)], seed=seed % 1000))
    return [case for case in dict.fromkeys(cases) if not domain.excludes(case)]


def _up_to_the_example(domain: Domain, signature: Signature, own: Named, seed: int) -> list[Case]:
    """Each dtype, option value and gradient, first scaled down and last at the example's own sizes.

    Between them one size at a time is the example's, which can be judged in full where all together cannot.
    """

    def restored(case: Case, names: Iterable[str]) -> Case:
        assert isinstance(case.geometry, Kernel)
        return dataclasses.replace(case, geometry=case.geometry.restored(names))

    turns = _turns(domain, signature, seed, max(map(len, [domain.dtypes, *signature.options.values()])))
    small = list(turns)
    for case, gradient in itertools.product(turns[:1], signature.gradients):
        assert isinstance(case.geometry, Kernel)
        small.append(dataclasses.replace(case, geometry=dataclasses.replace(case.geometry, gradient=gradient)))
    one_size = [restored(case, [name]) for case in turns[-1:] for name in own]
    cases = dict.fromkeys([*small, *one_size, *(restored(case, own) for case in small)])
    return [case for case in cases if not domain.excludes(case)]


def _crossing(signature: Signature, options: Named) -> Named:
    """A size that can reach past the widest tile does so by its least step. Any other takes its second value."""
    tile = max(numbers_in(options).values(), default=1)
    sizes = dict(signature.least(options))
    for name in signature.sizes:
        allowed = signature.allowed(name, numbers_in(options) | sizes)
        past = (size for size in allowed[: tile + 2] if size > max(tile, allowed[0]))
        sizes[name] = next(past, allowed[min(1, len(allowed) - 1)])
    return signature.nearest(sizes, options)
