"""Which cases `fuzz`, `run` and `list` take: their sources, filters and shard."""

import argparse
from collections.abc import Iterable, Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.limits import FULL_ELEMENTS, FULL_WORK
from opsuite.engine.filters import domain_from
from opsuite.errors import warn
from opsuite.formats.base import DIRECTIONS, ReadOptions
from opsuite.formats.sources import Sources
from opsuite.ops import OPERATORS
from opsuite.options import SharedOptions
from opsuite.program.dtypes import canonical


def sources_from(args: argparse.Namespace, shared: SharedOptions, names: Sequence[str]) -> Sources:
    directions = args.direction or ()
    options = ReadOptions(
        format=args.format,
        dtypes=tuple(map(canonical, shared.dtype)),
        layout=args.layout,
        directions=tuple(name for name in DIRECTIONS if name in directions or "all" in directions),
        tiers=tuple(args.tier or ()),
        strict=args.strict,
    )
    # Well inside what is judged in full, since a case that only just fits takes many seconds.
    limits = shared.max_elements or FULL_ELEMENTS // 8, shared.max_work or FULL_WORK // 32
    return Sources(names, options, _warn_with_label, limits if args.scale_down else None)


def _warn_with_label(message: str) -> None:
    warn(f"warning: {message}")


def operators(args: argparse.Namespace) -> tuple[str, ...]:
    return tuple(Domain(ops=[op for text in args.op for op in text.split(",")] if args.op else tuple(OPERATORS)).ops)


class Filter:
    """Applies `--op`, `--dtype` and the context filters to cases that were not drawn, and counts the rest."""

    def __init__(self, args: argparse.Namespace, shared: SharedOptions):
        self._ops = operators(args)
        self._contexts = set(domain_from(shared).contexts)
        self._dtypes = shared.dtype and domain_from(SharedOptions(dtype=shared.dtype))
        self._any_context = not (shared.context or shared.no_context)
        self.left_out = 0

    def __call__(self, cases: Iterable[Case]) -> Iterator[Case]:
        for case in cases:
            in_context = self._any_context or self._contexts.issuperset(case.kinds)
            if case.op in self._ops and in_context and not (self._dtypes and self._dtypes.excludes(case)):
                yield case
            else:
                self.left_out += 1

    def summary(self) -> list[str]:
        return [f"{self.left_out:,} left out by --op, --dtype or a context filter"] if self.left_out else []
