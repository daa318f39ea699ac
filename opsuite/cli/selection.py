"""The filters that `fuzz`, `run` and `list` share, and their output files."""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import InputError
from opsuite.ops import OPERATORS
from opsuite.program.dtypes import canonical


def operators(args: argparse.Namespace) -> tuple[str, ...]:
    return tuple(Domain(ops=[op for text in args.op for op in text.split(",")] if args.op else tuple(OPERATORS)).ops)


def in_shard(cases: Iterable[Case], shard: tuple[int, int] | None) -> Iterator[Case]:
    """Goes by the case's id, so that shards never overlap, whatever order they see the cases in."""
    return (case for case in cases if shard is None or int(case.id, 16) % shard[1] == shard[0])


class Filter:
    """Applies `--op`, `--dtype` and the context filters to cases that were not drawn, and counts the rest."""

    def __init__(self, args: argparse.Namespace):
        args.dtype = [canonical(name) for name in args.dtype]
        Domain(contexts=[kind for kind in (*args.context, *args.no_context) if kind != "none"])
        self._args, self._ops = args, operators(args)
        self.left_out = 0

    def __call__(self, cases: Iterable[Case]) -> Iterator[Case]:
        args = self._args
        for case in cases:
            kinds = set(case.context.kinds) if args.context or args.no_context else set()
            in_context = not kinds & set(args.no_context) and (not args.context or kinds <= set(args.context))
            if case.op in self._ops and (not args.dtype or case.dtype in args.dtype) and in_context:
                yield case
            else:
                self.left_out += 1

    def summary(self) -> list[str]:
        return [f"{self.left_out:,} left out by --op, --dtype or a context filter"] if self.left_out else []


def check_writable(path: str | None, flag: str) -> None:
    """Refuses a hopeless output before the work is done, and not after."""
    if path and (Path(path).is_dir() or not Path(path).resolve().parent.is_dir()):
        raise InputError(f"{flag} {path}: {'it is a folder' if Path(path).is_dir() else 'its folder does not exist'}")


def write_json(path: str | None, result: Any) -> None:
    if path:
        Path(path).write_text(json.dumps(result, indent=1) + "\n")
