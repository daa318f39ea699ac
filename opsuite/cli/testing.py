"""`opsuite test`."""

import argparse

from opsuite.suites import running


def test(args: argparse.Namespace) -> int:
    return running.run(running.shipped(), [*(f"--tier={tier}" for tier in args.tier or ()), *args.rest])
