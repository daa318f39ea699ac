"""`opsuite list`."""

import argparse
import json
import sys

from opsuite.cli.selection import Filter, sources_from
from opsuite.datasets import DATASETS
from opsuite.engine.filters import in_shard
from opsuite.errors import warn
from opsuite.options import SharedOptions


def list_cases(args: argparse.Namespace, shared: SharedOptions) -> int:
    if not args.sources:
        width = max(map(len, DATASETS))
        for name, dataset in DATASETS.items():
            print(f"{name:<{width}} {len(dataset):>7,}  {dataset.origin}")
        return 0
    wanted = Filter(args, shared)
    sources = sources_from(args, shared, args.sources)
    for case in in_shard(wanted(sources), args.shard):
        sys.stdout.write(json.dumps(case.to_json()) + "\n")
    for line in (*sources.summary(), *wanted.summary()):
        warn(line)
    return 0
