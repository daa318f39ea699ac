"""The options that choose cases. They are apart from `setup`, so that `opsuite list` need not import the workers."""

from collections.abc import Iterable, Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.ops.base import CONTEXTS
from opsuite.options import SharedOptions
from opsuite.program.dtypes import DTYPES, canonical, with_accumulators


def domain_from(shared: SharedOptions) -> Domain:
    """What the filters let through."""
    wanted = [kind for kind in shared.context if kind != "none"] if shared.context else CONTEXTS
    left_out = [kind for kind in shared.no_context if kind != "none"]
    if shared.lower_only:  # Layouts belong to devices, and an export has none.
        left_out.append("layout")
    unwanted = Domain(contexts=left_out).contexts
    contexts = [kind for kind in wanted if kind not in unwanted]
    dtypes = [canonical(name) for name in shared.dtype] or list(DTYPES)
    return Domain(dtypes=dtypes, result_dtypes=with_accumulators(dtypes), contexts=contexts)


def in_shard(cases: Iterable[Case], shard: tuple[int, int] | None) -> Iterator[Case]:
    """Goes by the case's id, so that shards never overlap, whatever order they see the cases in."""
    return (case for case in cases if shard is None or int(case.id, 16) % shard[1] == shard[0])
