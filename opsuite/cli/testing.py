"""`opsuite test`."""

import argparse

from opsuite.options import SharedOptions
from opsuite.testing import running


def test(args: argparse.Namespace, shared: SharedOptions) -> int:
    return running.run(running.shipped(), [*(f"--tier={tier}" for tier in args.tier or ()), *args.rest])
