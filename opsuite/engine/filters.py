"""The options that choose cases. They are apart from `setup`, so that `opsuite list` need not import the workers."""

from opsuite.cases.domain import Domain
from opsuite.ops.base import CONTEXTS
from opsuite.options import SharedOptions
from opsuite.program.dtypes import DTYPES, canonical, with_accumulators


def domain_from(shared: SharedOptions) -> Domain:
    """What the filters let through."""
    wanted = [kind for kind in shared.context if kind != "none"] if shared.context else CONTEXTS
    # Layouts belong to devices, and an export has none.
    left_out = [kind for kind in shared.no_context if kind != "none"]
    unwanted = Domain(contexts=left_out + ["layout"] * shared.lower_only).contexts
    contexts = [kind for kind in wanted if kind not in unwanted]
    dtypes = [canonical(name) for name in shared.dtype] or list(DTYPES)
    return Domain(dtypes=dtypes, result_dtypes=with_accumulators(dtypes), contexts=contexts)
