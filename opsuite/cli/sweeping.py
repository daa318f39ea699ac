"""`opsuite accuracy`."""

import argparse

from opsuite.cli import running
from opsuite.ops.accuracy.functions import function_named
from opsuite.options import SharedOptions
from opsuite.program.dtypes import canonical
from opsuite.sources.accuracy import Sweeps


def accuracy(args: argparse.Namespace, shared: SharedOptions) -> int:
    functions = [function_named(name) for text in args.functions for name in text.split(",")]
    dtypes = [canonical(name) for name in shared.dtype]
    source = Sweeps(list(dict.fromkeys(functions)), list(dict.fromkeys(dtypes)), args.exhaustive)
    return running.finish(running.run(source, shared), shared)
